project = "Tool"
