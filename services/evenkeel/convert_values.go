package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/services/evenkeel/internal/chartvalues"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

func newConvertValues() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert-values FILE",
		Short: "Turn the values of Cluster Autoscaler's Helm chart into those of evenkeel's",
		Long: `Convert-values writes the values for evenkeel's chart to stdout. On stderr it says
what it left out and why, and what remains to do. FILE may be - for stdin.`,
		Example: "  helm get values cluster-autoscaler -n kube-system -o yaml | evenkeel convert-values - >values.yaml",
		Args:    cobra.ExactArgs(1),
	}
	namespace := cmd.Flags().StringP("namespace", "n", "kube-system", "namespace of Cluster Autoscaler's release, where its Lease is")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		theirs, err := readValues(args[0], cmd.InOrStdin())
		if err != nil {
			return err
		}
		flags := newRun().Flags()
		flags.AddFlagSet(cmd.Root().PersistentFlags())
		result := chartvalues.Convert(theirs, *namespace, flags)
		listUnder(cmd.ErrOrStderr(), "Left out:", result.LeftOut)
		listUnder(cmd.ErrOrStderr(), "To do:", result.ToDo)
		return report.Write(cmd.OutOrStdout(), report.Options{Format: "yaml"}, result.Values, nil)
	}
	return cmd
}

func readValues(path string, stdin io.Reader) (*chartvalues.Theirs, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		stdin = file
	}
	theirs, err := chartvalues.Read(stdin)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return theirs, nil
}

func listUnder(w io.Writer, heading string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintln(w, heading)
	}
	for _, line := range lines {
		fmt.Fprintln(w, " ", report.Plain(line))
	}
}
