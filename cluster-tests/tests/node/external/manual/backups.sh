block 1 1
fermata deploy examples/bench
prints backup ls /mnt/backups
block 1 2,3
found_anew
block 1 4,5
echo '{"id": "a"}' | fermata publish bench/start -

block 2 1
PUBLIC_KEY=$(age-keygen -y backup.key)
block 2 2
found_anew
block 2 3
fermata instances | grep waiting
