application: layouts
messages:
  Nothing: { format: flat }
  Both: { format: flat, schema: missing.xsd, records: { Row: { fields: { A: 1 } } } }
  Fields:
    format: flat
    records:
      Fixed: { quote: '"', fields: { A: {}, B: { width: 2, date: "%Q" }, C: { width: 2, pad: ab }, 1st: 2 } }
      Delimited: { delimiter: ",", fields: { A: 3, B: { sign: behind } } }
      Bare: {}
  Loops: { format: x12, set: "850", loops: { N1: [N1], Line: [Party], Party: [N1, Lines], Self: [PO1, Self] } }
  Separators: { format: edifact, separators: { element: ":" } }
  Misplaced: { format: x12, message: INVOIC }
