site_name: Tool
docs_dir: pages
