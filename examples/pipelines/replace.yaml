# Checks that three fields exist and have the expected types, and replaces the matching elements of two lists.
pipeline:
  description: Turn "A" into "Z" in foo, and 10 into 100 in baz
  processors:
    - expect: {field: foo, value: "A"}
    - expect: {field: bar, value: true}
    - expect: {field: baz, value: 10}
    - foreach:
        field: foo
        processor:
          set: {field: _ingest._value, value: "Z", if: "_ingest._value == 'A'"}
    - foreach:
        field: baz
        processor:
          set: {field: _ingest._value, value: 100, if: "_ingest._value == 10"}
