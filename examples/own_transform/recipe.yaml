name: pages
steps:
  - documents
  - ./capitals.py:Capitals
  - filter: {criteria_list: ["capitals < 0.5"]}
  - ./boilerplate.py:Boilerplate: {max_count: 2}
