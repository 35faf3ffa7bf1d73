#!/usr/bin/env bash
# Usage: run.sh COMMAND...
#
# Runs a command while the servers that the connectors are tested against listen on loopback, with
# their data in the folder $FERMATA_SERVERS. It needs root, Debian's postgresql, mariadb-server,
# openssh-server and vsftpd, and on the PATH rabbitmq-server and a python3 with aiosmtpd.
#
# The servers have their own users and processes, so the machine is left as it was.
# `cluster-tests/src/servers` has the same ports and logins, and nodes inherit the secrets.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
password=Fermata-test-1

make_user() {
  sed '$a fermata:x:22000:22000::'"$PWD"'/home:/bin/sh' /etc/passwd >passwd
  sed '$a fermata:x:22000:' /etc/group >group
  echo "fermata:$(openssl passwd -6 "$password"):20000:0:99999:7:::" >shadow
  for file in passwd group shadow; do mount --bind $file /etc/$file; done
  mount -t tmpfs tmpfs /run
  echo "$password" >password
  mkdir -p home /run/sshd /run/vsftpd/empty
}

make_keys() {
  local new=(openssl req -x509 -newkey rsa:2048 -nodes -days 2)
  "${new[@]}" -subj /CN=authority -keyout ca.key -out ca.crt
  "${new[@]}" -subj /CN=server -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
  for kind in ed25519 rsa; do ssh-keygen -q -t $kind -N '' -f host_$kind; done
  ssh-keygen -q -t ed25519 -N '' -f user_ed25519
  ssh-keygen -q -t rsa -m PEM -N "$password" -f user_rsa
  cat user_*.pub >authorized_keys
}

as_user() { setpriv --reuid fermata --regid fermata --clear-groups env HOME="$PWD/home" "$@"; }

start_postgres() {
  local bin
  bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
  rm -f postgres/postmaster.pid
  [[ -e postgres/PG_VERSION ]] || as_user "$bin/initdb" --no-sync -E UTF8 --auth scram-sha-256 --pwfile password postgres
  as_user "$bin/postgres" -D postgres -h 127.0.0.1 -p 22001 -k '' -c timezone=Asia/Kolkata -c ssl=on \
    -c ssl_cert_file="$PWD/server.crt" -c ssl_key_file="$PWD/server.key" -c max_connections=300
}

start_mariadb() {
  mariadb-install-db --no-defaults --datadir="$PWD/mariadb" --user=fermata --auth-root-socket-user=root --skip-test-db
  echo "GRANT ALL ON *.* TO fermata IDENTIFIED BY '$password';" >init.sql
  mariadbd --no-defaults --datadir="$PWD/mariadb" --user=fermata --bind-address=127.0.0.1 --port=22002 \
    --socket="$PWD/mariadb/socket" --init-file="$PWD/init.sql" --default-time-zone=+05:30 \
    --character-set-server=utf8mb4 --ssl-cert="$PWD/server.crt" --ssl-key="$PWD/server.key"
}

# Its arguments are the port, the command that serves SFTP, and other options.
start_sshd() {
  /usr/sbin/sshd -D -e -f /dev/null -o ListenAddress="127.0.0.1:$1" -h "$PWD/host_ed25519" -h "$PWD/host_rsa" \
    -o AllowUsers=fermata -o AuthorizedKeysFile="$PWD/authorized_keys" -o StrictModes=no -o MaxStartups=100 \
    -o 'Subsystem sftp internal-sftp' -o ForceCommand="$2" -o DisableForwarding=yes "${@:3}"
}

# Its settings are the port, and what else differs.
start_vsftpd() {
  printf '%s\n' listen=YES listen_address=127.0.0.1 anonymous_enable=NO local_enable=YES write_enable=YES \
    ssl_enable=YES rsa_cert_file="$PWD/server.crt" rsa_private_key_file="$PWD/server.key" utf8_filesystem=YES \
    pam_service_name=vsftpd secure_chroot_dir=/run/vsftpd/empty seccomp_sandbox=NO max_per_ip=0 "$@" >"$1.conf"
  vsftpd "$1.conf"
}

start_rabbitmq() {
  mkdir -p rabbitmq
  echo '[rabbitmq_management].' >rabbitmq/plugins
  printf '%s\n' listeners.tcp.1=127.0.0.1:22006 listeners.ssl.1=127.0.0.1:22007 ssl_options.verify=verify_none \
    ssl_options.fail_if_no_peer_cert=false ssl_options.certfile="$PWD/server.crt" ssl_options.keyfile="$PWD/server.key" \
    management.tcp.ip=127.0.0.1 management.tcp.port=22008 default_user=fermata default_pass="$password" \
    distribution.listener.interface=127.0.0.1 >rabbitmq/rabbitmq.conf
  HOME=$PWD/rabbitmq ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT=22011 RABBITMQ_DIST_PORT=22012 RABBITMQ_LOGS=- \
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none' \
    RABBITMQ_NODENAME=fermata@localhost RABBITMQ_CONFIG_FILE=$PWD/rabbitmq/rabbitmq.conf \
    RABBITMQ_MNESIA_BASE=$PWD/rabbitmq RABBITMQ_LOG_BASE=$PWD/rabbitmq RABBITMQ_ENABLED_PLUGINS_FILE=$PWD/rabbitmq/plugins \
    rabbitmq-server
}

kill_tree() {
  local child
  kill -STOP "$1" || return 0
  for child in $(cat /proc/"$1"/task/*/children); do kill_tree "$child"; done
  kill -KILL "$1" || true
}

# Runs a server, and kills it and starts it again whenever a test makes the file restart-NAME.
supervise() {
  while :; do
    "start_$1" "${@:2}" &
    until [[ -e restart-$1 ]]; do sleep 0.2; done
    kill_tree $!
    wait $! || true
    # PostgreSQL does not start until its last process has let go of the shared memory.
    sleep 0.5
    rm "restart-$1"
  done
}

# The first process of the servers' namespace. They all end with it.
serve() {
  cd "$FERMATA_SERVERS"
  make_user
  make_keys 2>/dev/null
  mkdir postgres mariadb mail
  chown fermata: home postgres mariadb server.key authorized_keys
  supervise postgres &>postgres.log &
  start_mariadb &>mariadb.log &
  supervise sshd 22003 internal-sftp &>sshd.log &
  install -m 644 "$here/odd_sftp.py" .
  # Like many older servers, it offers only a group exchange, with groups of 2,048 bits.
  awk '$5 == 2047' /etc/ssh/moduli >moduli
  start_sshd 22020 "/usr/bin/python3 $PWD/odd_sftp.py" -o ModuliFile="$PWD/moduli" \
    -o KexAlgorithms=diffie-hellman-group-exchange-sha256 &>odd_sshd.log &
  start_vsftpd listen_port=22004 &>vsftpd.log &
  start_vsftpd listen_port=22005 implicit_ssl=YES &>>vsftpd.log &
  supervise rabbitmq &>rabbitmq.log &
  python3 "$here/smtp.py" 22009 22010 "$password" &>smtp.log &
  wait -n
}

if [[ $1 == --serve ]]; then
  serve
  exit 1
fi
FERMATA_SERVERS=$(mktemp -d /var/tmp/fermata-servers.XXXXXX)
export FERMATA_SERVERS
chmod 755 "$FERMATA_SERVERS"
unshare --mount --pid --mount-proc --kill-child "$here/run.sh" --serve &
servers=$!
trap '{ kill -KILL $servers && wait $servers || true; } 2>/dev/null; rm -rf "$FERMATA_SERVERS"' EXIT
for port in {22001..22010} 22020; do
  until (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do
    kill -0 $servers && ((SECONDS < 120)) || { tail "$FERMATA_SERVERS"/*.log >&2 && exit 1; }
    sleep 0.2
  done
done
for secret in PASSWORD:password CA:ca.crt KEY:user_ed25519 RSA_KEY:user_rsa; do
  export "FERMATA_SECRET_${secret%:*}=$(<"$FERMATA_SERVERS/${secret#*:}")"
done
"$@"
