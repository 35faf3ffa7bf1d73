tests:
  two sends pass 3, 2 or 1 persistence points, and always cost one commit:
    - { publish: notes, body: { text: hello } }
    - expect:
        sent: { first: 3, second: 3 }
        instances:
          - { orchestration: in-parallel, state: completed, persistence_points: 3, commits: 1 }
          - { orchestration: in-sequence, state: completed, persistence_points: 2, commits: 1 }
          - { orchestration: in-atomic-scope, state: completed, persistence_points: 1, commits: 1 }
