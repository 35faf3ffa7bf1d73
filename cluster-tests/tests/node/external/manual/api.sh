fermata node
for application in examples/invoices examples/bench "$scenes/shop.yaml"; do fermata deploy "$application"; done

cp examples/invoices/samples/2025-11-quillwort.xml invoice.xml
block 1 | grep msg_
block 2 | grep msg_
echo '{"id": 1}' | fermata publish shop/orders -
prints quantity block 3
