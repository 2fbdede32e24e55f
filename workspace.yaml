load_from:
  - python_module: perflake.pipelines.definitions
