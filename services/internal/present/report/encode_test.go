package report_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"evenkeel.dev/evenkeel/services/internal/present/report"
)

func TestAnyTextStaysTextAndIsReadBackWhole(t *testing.T) {
	awkward := rapid.SampledFrom([]string{
		"\x1b[2J", "\u009b", "\u0085", "\x7f", "\x00", "\u202e", "\u2066", "\u200f", "\u2028", "\ufeff", "\U000e0041", "\uffff",
		"\n", "\r", "\t", " ", "a", "é", "yes", "1", "1:30", "2026-01-02", "null", "\\", `"`, "#", ": ", "<<",
	})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.OneOf(awkward, rapid.StringN(1, 1, -1)), 1, 4).Draw(t, "parts"), "")
		for _, format := range report.Formats {
			var out strings.Builder
			err := report.Write(&out, report.Options{Format: report.Format(format)}, []string{text}, func(p *report.Page, cells []string) {
				p.Heading(report.Neutral, "%s", text)
				p.Line("%s", text)
				p.Table(cells, []report.Row{{Cells: cells, Notes: cells}})
			})
			if err != nil || strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
				t.Fatalf("%s: %q, %v", format, &out, err)
			}
			back := []any{text}
			switch format {
			case "json":
				err = json.Unmarshal([]byte(out.String()), &back)
			case "yaml":
				err = yaml.Unmarshal([]byte(out.String()), &back)
			}
			if err != nil || back[0] != text {
				t.Fatalf("%s: %q was read back as %#v, %v", format, &out, back, err)
			}
		}
	})
}
