site_name: Tool
