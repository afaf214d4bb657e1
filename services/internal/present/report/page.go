package report

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxRows keeps a report on a large cluster to about a screen a section.
const maxRows = 15

// Tone is a colour's meaning.
type Tone string

// The tones, as ANSI codes.
const (
	Neutral Tone = "1"
	Good    Tone = "1;32"
	Caution Tone = "1;33"
	Bad     Tone = "1;31"
	faint   Tone = "2"
)

// Page lays out text for a person. Whatever it is given stays text.
type Page struct {
	out         *bufio.Writer
	all, colour bool
	begun       bool
}

// Row is a table's cells, and the lines that explain them.
type Row struct {
	Cells []string
	Notes []string
}

// Plain spells out the characters that a terminal would obey instead of showing.
func Plain(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Count writes a number with its noun, which has a regular plural.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Heading starts a section.
func (p *Page) Heading(tone Tone, format string, args ...any) {
	if p.begun {
		fmt.Fprintln(p.out)
	}
	p.begun = true
	fmt.Fprintln(p.out, p.paint(tone, Plain(fmt.Sprintf(format, args...))))
}

// Line writes a sentence within a section.
func (p *Page) Line(format string, args ...any) {
	fmt.Fprintln(p.out, "  "+Plain(fmt.Sprintf(format, args...)))
}

// Table aligns rows under a header, which may be nil. Columns without content are left out.
func (p *Page) Table(header []string, rows []Row) {
	shown := limited(p, rows, maxRows)
	var widths []int
	for _, row := range shown {
		for i, cell := range row.Cells {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], width(cell))
		}
	}
	for i := range min(len(header), len(widths)) {
		if widths[i] > 0 {
			widths[i] = max(widths[i], width(header[i]))
		}
	}
	if len(header) > 0 && len(shown) > 0 {
		fmt.Fprintln(p.out, p.paint(faint, align(header, widths)))
	}
	for _, row := range shown {
		fmt.Fprintln(p.out, align(row.Cells, widths))
		notes := limited(p, row.Notes, maxRows/3)
		for _, note := range notes {
			fmt.Fprintln(p.out, "    "+p.paint(faint, Plain(note)))
		}
		p.more("    ", len(row.Notes)-len(notes))
	}
	p.more("  ", len(rows)-len(shown))
}

// Names joins a list, of which only the first few matter.
func (p *Page) Names(names []string) string {
	shown := limited(p, names, 3)
	if len(shown) < len(names) {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-len(shown))
	}
	return strings.Join(names, ", ")
}

func limited[T any](p *Page, items []T, most int) []T {
	if p.all || len(items) <= most+1 { // one more line is no longer than saying that it is hidden
		return items
	}
	return items[:most]
}

func (p *Page) more(indent string, hidden int) {
	if hidden > 0 {
		fmt.Fprintln(p.out, indent+p.paint(faint, fmt.Sprintf("and %d more; --all shows them", hidden)))
	}
}

func (p *Page) paint(tone Tone, text string) string {
	if !p.colour {
		return text
	}
	return "\x1b[" + string(tone) + "m" + text + "\x1b[0m"
}

func width(cell string) int { return utf8.RuneCountInString(Plain(cell)) }

func align(cells []string, widths []int) string {
	var line strings.Builder
	for i, cell := range cells[:min(len(cells), len(widths))] {
		if widths[i] > 0 {
			fmt.Fprintf(&line, "  %-*s", widths[i], Plain(cell))
		}
	}
	return strings.TrimRight(line.String(), " ")
}

// Bar draws a count that goes from one number to another, on a scale that ends at most.
func Bar(from, to, most int) string {
	const longest = 40
	scale := func(n int) int {
		if n = max(n, 0); most > longest {
			return (n*longest + most - 1) / most
		}
		return n
	}
	kept := scale(min(from, to))
	change := "+"
	if to < from {
		change = "-"
	}
	return strings.Repeat("█", kept) + strings.Repeat(change, max(scale(max(from, to))-kept, min(max(from-to, to-from), 1)))
}
