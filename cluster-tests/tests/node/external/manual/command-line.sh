fermata node
fermata deploy "$scenes/shop.yaml"
echo '{"id": 1}' | fermata publish shop/orders -
prints suspended fermata instances
INSTANCE=$(fermata instances --json | jq -r .id)
block 1
prints 12 grep -rs total bills

sed '/^orchestrations/,$d' "$scenes/shop.yaml" | sed 's/: shop$/: bare/' >bare.yaml
fermata deploy bare.yaml
echo '{"id": 2}' | fermata publish bare/orders - || true
prints NoSubscriber fermata messages
sed -i "s/folder: bills/folder: bills, filter: 'true'/" bare.yaml
fermata deploy bare.yaml
block 2
prints 2 grep -rsh id bills
