package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// declareOutput adds the flags of every reporting command.
func declareOutput(cmd *cobra.Command) *report.Options {
	options := &report.Options{Format: report.Format(report.Formats[0])}
	cmd.Flags().VarP(&options.Format, "output", "o", "table, json or yaml")
	cmd.Flags().BoolVar(&options.All, "all", false, "show every row of long tables")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(report.Formats, cobra.ShellCompDirectiveNoFileComp)))
	return options
}

// withProgress does a reporting command's work. An interrupt ends it at once,
// which is safe since it only reads. Its error may quote the input, and stays text.
func withProgress[T any](cmd *cobra.Command, work func(*report.Progress) (T, error)) (none T, err error) {
	progress := report.StartProgress(cmd.ErrOrStderr())
	defer progress.Stop()
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work(progress)
		done <- err
	}()
	select {
	case err = <-done:
	case <-cmd.Context().Done():
		err = context.Cause(cmd.Context())
	}
	if err != nil {
		return none, errors.New(report.Plain(strings.Join(strings.Fields(err.Error()), " ")))
	}
	return result, nil
}
