SCENARIOS ?= reaction,burst,tide,settled
SETTINGS ?= evenkeel,bypass,tuned,default,karpenter,unbatched
OUT := $(abspath ../bin/bench)
CHART ?= $(OUT)/performance.svg

.PHONY: bench bench-scale

# PEER is the path of a Cluster Autoscaler binary, KARPENTER that of Karpenter's, and KARPENTER_CRDS the folder of its CRDs.
# ARGS takes the other flags of bench/bench_test.go.
bench:
	mkdir -p $(OUT)
	go test ./bench -run '^$$' -bench SideBySide -benchtime 1x -timeout 3h -v -artifacts -outputdir=$(OUT) -args \
		-scenarios=$(SCENARIOS) -settings=$(SETTINGS) -peer='$(abspath $(PEER))' -chart='$(abspath $(CHART))' \
		-karpenter='$(abspath $(KARPENTER))' -karpenter-crds='$(abspath $(KARPENTER_CRDS))' $(ARGS)

# A planner's start and `plan -f`, at 500 and 5,000 nodes. Neither needs a control plane.
bench-scale:
	go test ../services/evenkeel -run '^$$' -bench PlannerStart -benchtime 1x -count 5
	go test ./bench -run '^$$' -bench PlanFile -benchtime 1x
