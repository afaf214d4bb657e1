package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
	"evenkeel.dev/evenkeel/services/internal/provider/catalogue"
	"evenkeel.dev/evenkeel/services/sandbox"
)

func newSandbox() *cobra.Command {
	var config sandbox.Config
	var kubeconfig, management, types string
	var groups []string
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Simulate Cluster API, a cloud and the kubelets against an API server",
		Long: `The sandbox turns the replicas of MachineDeployments, MachineSets and MachinePools
into simulated nodes that run no containers. It installs its own Cluster API CRDs,
and refuses a cluster that has the real ones. Annotations under sandbox.evenkeel.dev/
say what the cloud delivers for each group; docs/sandbox.md lists them.`,
		Example: "  evenkeel sandbox --kubeconfig sandbox.kubeconfig --groups deploy/examples/groups.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.Groups, err = manifest.Read(groups, cmd.InOrStdin()); err != nil {
				return err
			}
			if types != "" {
				found, err := catalogue.ReadFile(types)
				if err != nil {
					return err
				}
				config.MachineTypes = found.MachineTypes
			}
			if config.Kube, err = kube.Config(kubeconfig); err != nil {
				return err
			}
			if management != "" {
				if config.Management, err = kube.Config(management); err != nil {
					return fmt.Errorf("--cloud-config: %w", err)
				}
			}
			return sandbox.Run(cmd.Context(), config)
		},
	}
	f := cmd.Flags()
	f.StringVar(&kubeconfig, "kubeconfig", "", "kubeconfig of the cluster; else $KUBECONFIG, ~/.kube/config or the pod's service account")
	f.StringVar(&management, "cloud-config", "", "kubeconfig of a separate management cluster, for the Cluster API objects")
	f.StringVar(&config.Version, "cluster-api-version", "v1beta2", "version of Cluster API to serve: v1beta2 or v1beta1")
	f.DurationVar(&config.Timing.Boot, "boot-time", 5*time.Second, "time until a new machine's node registers")
	f.DurationVar(&config.Timing.Ready, "ready-time", 2*time.Second, "time until a registered node is Ready")
	f.DurationVar(&config.Timing.BootTaint, "boot-taint-time", 2*time.Second, "time for which a Ready node keeps its group's boot taints")
	f.DurationVar(&config.Timing.Delete, "delete-time", 2*time.Second, "time until a deleted machine is gone")
	f.StringArrayVar(&groups, "groups", nil, "file or folder of node groups to create at the start, unless they exist (repeatable)")
	f.StringVar(&types, "catalogue", "", "file of machine types, for the machines whose template names one")
	f.StringArrayVar(&config.VirtualNodes, "virtual-node", nil, "name of a virtual-kubelet node to register (repeatable)")
	f.BoolVar(&config.NodeLeases, "node-leases", true, "renew the nodes' Leases, which only a node lifecycle controller needs")
	return cmd
}
