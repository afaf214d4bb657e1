// Package report writes a command's result for a person or a program.
package report

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/term"
)

// Formats are the values of -o, the default first.
var Formats = []string{"table", "json", "yaml"}

// Format is one of Formats, and a flag's value. Empty means the default.
type Format string

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	if !slices.Contains(Formats, value) {
		return fmt.Errorf("%q is not table, json or yaml", value)
	}
	*f = Format(value)
	return nil
}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Options say how to write a result.
type Options struct {
	Format Format
	// All lifts the limit on a table's rows. JSON and YAML are never cut.
	All bool
}

// Write writes value as JSON or YAML, or lets table lay it out.
func Write[T any](w io.Writer, options Options, value T, table func(*Page, T)) error {
	switch options.Format {
	case "json":
		return WriteJSON(w, value, "  ")
	case "yaml":
		text, err := YAML(value)
		if err == nil {
			_, err = w.Write(text)
		}
		return err
	}
	page := &Page{out: bufio.NewWriter(w), all: options.All, colour: isTerminal(w) && os.Getenv("NO_COLOR") == ""}
	table(page, value)
	return page.out.Flush()
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}
