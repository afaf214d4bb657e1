#!/bin/sh
# Makes the control plane's keys and token once, and a kubeconfig each for the containers and the host.
# Usage: credentials.sh VOLUME CONTAINERS_URL HOST_FOLDER HOST_URL
set -eu
cd "$1"

if [ ! -f tokens.csv ]; then
  openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -subj /CN=apiserver \
    -addext subjectAltName=DNS:apiserver,DNS:localhost,IP:127.0.0.1 -keyout server.key -out server.crt
  openssl genrsa -out accounts.key 2048
  echo "$(openssl rand -hex 24),admin,admin,system:masters" >tokens.csv
fi

kubeconfig() {
  cat <<END
apiVersion: v1
kind: Config
current-context: evenkeel
contexts: [{name: evenkeel, context: {cluster: evenkeel, user: admin}}]
clusters: [{name: evenkeel, cluster: {server: "$1", certificate-authority-data: "$(openssl base64 -A <server.crt)"}}]
users: [{name: admin, user: {token: "$(cut -d, -f1 tokens.csv)"}}]
END
}

kubeconfig "$2" >kubeconfig
chmod 644 ./* # the containers run as different users

umask 077
kubeconfig "$4" >"$3/kubeconfig"
chown "$(stat -c %u:%g "$3")" "$3/kubeconfig"
