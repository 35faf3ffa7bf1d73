tests:
  an import with no location is found in the list:
    - { publish: orders, body: "<o:Order xmlns:o='urn:order'><Id>1</Id><Party xmlns='urn:common'><Name>A</Name></Party><Total>1</Total></o:Order>" }
    - expect: { sent: { out: 1 } }

  a violation names what is missing or expected:
    - { publish: orders, body: "<o:Order xmlns:o='urn:order'><Id>1</Id></o:Order>", refused: Total is missing }
    - { publish: orders, body: "<Order xmlns='urn:order'/>", refused: Id is missing }
    - { publish: orders, body: "<o:Order xmlns:o='urn:order'><Total>1</Total></o:Order>", refused: Id is missing before it }
    - publish: orders
      body: "<o:Order xmlns:o='urn:order'><Id>1</Id><Totl>1</Totl></o:Order>"
      refused: Totl is not allowed here; expected Party, Line or Total
    - { publish: orders, body: "<Order xmlns='urn:order'><Id>1</Id></Order>", refused: must be in no namespace }
    - publish: orders
      body: "<o:Order xmlns:o='urn:order'><Id>1</Id><Total>1</Total><Total>2</Total></o:Order>"
      refused: "/Order/Total[2]: Total is not allowed here; expected Tag or Note"

  a copy goes into the schema's namespace:
    - { publish: go, body: { run: copy } }
    - expect: { sent: { out: [body: { Party: { Name: Ada } }] } }

  a schema that does not validate lets anything through:
    - { publish: loose, body: "<o:Order xmlns:o='urn:order'><Id>seven</Id></o:Order>" }
    - expect: { sent: { out: 1 } }

  a body follows the schema's namespaces and order:
    - { publish: go, body: { run: build } }
    - expect:
        sent:
          out:
            - text: |-
                <?xml version="1.0" encoding="UTF-8"?>
                <ns0:Order xmlns:ns0="urn:order"><Id>7</Id><ns0_:Party xmlns:ns0_="urn:common"><ns0_:Name>Ada</ns0_:Name></ns0_:Party><Total>9.50</Total><Note>a</Note><Tag>b</Tag></ns0:Order>

  an edit makes parents where the schema has them:
    - { publish: go, body: { run: edit } }
    - expect:
        sent:
          out:
            - text: |-
                <?xml version="1.0" encoding="UTF-8"?>
                <ns0:Order xmlns:ns0="urn:order"><Id>7</Id><ns0_:Party xmlns:ns0_="urn:common"><ns0_:Name>Ada</ns0_:Name></ns0_:Party><Line sku="A1"/><Total>1</Total></ns0:Order>

  children can be unqualified without a schema:
    - { publish: go, body: { run: plain } }
    - expect:
        sent:
          out:
            - text: |-
                <?xml version="1.0" encoding="UTF-8"?>
                <ns0:Note xmlns:ns0="urn:note"><To>Ada</To><Text><Line>hello</Line></Text></ns0:Note>

  an edit makes parents in JSON:
    - { publish: go, body: { run: json } }
    - expect: { log: ['{"run":"json","a":{"b":[{"c":1}]}}'] }

  a DOCTYPE is kept and ignored, unless it declares an entity:
    - { publish: cxml, body: "<!DOCTYPE cXML SYSTEM 'other.dtd' [<!-- ] <!ENTITY -->]><cXML/>" }
    - { publish: cxml, body: "<!DOCTYPE cXML [<!ENTITY a 'b'>]><cXML>&a;</cXML>", refused: may not declare an entity }
    - expect: { sent: { out: [text: "<!DOCTYPE cXML SYSTEM 'other.dtd' [<!-- ] <!ENTITY -->]><cXML/>"] } }

  a type writes its DOCTYPE:
    - { publish: go, body: { run: cxml } }
    - expect:
        sent:
          out:
            - text: |-
                <?xml version="1.0" encoding="UTF-8"?>
                <!DOCTYPE cXML SYSTEM "http://dtd.invalid/cXML.dtd">
                <cXML><Status>OK</Status></cXML>
