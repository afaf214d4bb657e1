package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/services/internal/present/document"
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

const htmlFormat = "html"

// documentFormat is a format of a command that can also write a page.
type documentFormat struct{ *report.Format }

func (f documentFormat) Set(value string) error {
	if value != htmlFormat && !slices.Contains(report.Formats, value) {
		return fmt.Errorf("%q is not table, json, yaml or html", value)
	}
	*f.Format = report.Format(value)
	return nil
}

// declareDocument is declareOutput with -o html.
func declareDocument(cmd *cobra.Command) *report.Options {
	options := &report.Options{Format: report.Format(report.Formats[0])}
	cmd.Flags().VarP(documentFormat{&options.Format}, "output", "o", "table, json, yaml, or html for one page with charts")
	cmd.Flags().BoolVar(&options.All, "all", false, "show every row of long tables")
	formats := append(slices.Clone(report.Formats), htmlFormat)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)))
	return options
}

func writeDocument[T any](w io.Writer, options report.Options, value T, d document.Document) error {
	if options.Format == htmlFormat {
		return d.WriteHTML(w)
	}
	return report.Write(w, options, value, func(p *report.Page, _ T) { d.Lay(p) })
}
