application: xslt
messages:
  Invoice: { format: xml, root: Invoice }
  Booking: { format: xml, root: Booking }
maps:
  booking: { type: Booking, xslt: booking.xsl }
  stamp: { type: Invoice, xslt: stamp.xsl }
