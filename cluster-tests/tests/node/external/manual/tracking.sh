fermata node
fermata deploy "$scenes/shop.yaml"
echo '{"id": 4711, "quantity": 2}' | fermata publish shop/orders -
prints Order block 1 1
prints delivered fermata track --port bills
ID=$(fermata track --port bills --json | jq -r .id)

block 1 2,3
cmp proof.xml bills/*
rm bills/*
block 1 4
prints 50 grep -rs total bills
