application: documents
messages:
  Invoice:
    format: xml
    root: Invoice
    schema: xsd/maindoc/UBL-Invoice-2.1.xsd
    promote: { Day: body.IssueDate }
  Booking: { format: xml, root: Booking }
maps:
  booking: { type: Booking, xslt: booking.xsl }
ports:
  invoices: { receive: file, folder: in, type: Invoice }
  bookings:
    send: file
    folder: out
    filter: message.type == 'Invoice'
    map: booking
    name: ${message.properties.Day}_${message.properties.FileName}
