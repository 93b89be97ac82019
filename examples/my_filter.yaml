extends: partial-reasoning
agent:
  filter: {class_path: my_filter.Spotlight}
