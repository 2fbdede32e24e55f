load_from:
  - python_module:
      module_name: perflake.pipelines.definitions
      location_name: perflake
