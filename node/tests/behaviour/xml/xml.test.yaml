tests:
  nil is null to promotion and to rules:
    - publish: people
      body: <Person xmlns:i="http://www.w3.org/2001/XMLSchema-instance"><Name>Åsa</Name><Left i:nil="1"/></Person>
    - expect:
        log: ["false", '{"Name":"Åsa","Left":null,"State":"current"}']

  a line of text keeps its characters, whatever it declares:
    - publish: lines
      body: <?xml version="1.0" encoding="ISO-8859-1"?><Name>Åsa</Name>
    - expect:
        log: [Åsa]

  so does a test's body:
    - publish: people
      body: <?xml version="1.0" encoding="ISO-8859-1"?><Person><Name>Åsa</Name><Left>2030</Left></Person>
    - expect:
        log: ["true", Åsa2030]
