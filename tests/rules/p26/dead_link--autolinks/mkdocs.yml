site_name: Shop
plugins:
  - autolinks
