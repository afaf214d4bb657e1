#!/usr/bin/env bash
# Checks what `make dist` built, and an install from a clone of HEAD, outside the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

(cd "$root/dist" && shasum -a 256 -c checksums.txt)
tar -xzf "$root"/dist/evenkeel_*_"$(go env GOOS)_$(go env GOARCH)".tar.gz
helm template evenkeel "$root"/dist/evenkeel-*.tgz --set sandbox.enabled=true >chart.yaml
for text in 'kind: CustomResourceDefinition' 'user: planner' 'name: general-a'; do grep -q "$text" chart.yaml; done

git clone --quiet "file://$root" clone
# The flags are those of the archive, so that the build cache serves both.
(cd clone && CGO_ENABLED=0 GOBIN=$work/installed go install -trimpath ./services/evenkeel)
cp clone/deploy/examples/plan/cluster.yaml .
rm -rf clone

for program in ./evenkeel installed/evenkeel; do
  "$program" version
  "$program" demo >demo.txt
  "$program" plan -f cluster.yaml -o json >plan.json
  grep -q 'zone-a' demo.txt
  grep -q '"to": 1' plan.json
  echo "$program runs demo and plan"
done
