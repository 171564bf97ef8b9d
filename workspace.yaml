load_from:
  - python_module:
      module_name: dpk_assets.location
      attribute: defs
      location_name: dpk_assets
