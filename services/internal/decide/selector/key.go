package selector

import (
	"strconv"

	"evenkeel.dev/evenkeel/pkg/events"
)

// TermsKey is equal for equal terms. It is made for every volume, for which fmt is too slow.
func TermsKey(terms []events.NodeTerm) string {
	key := make([]byte, 0, 128)
	for _, t := range terms {
		for _, requirements := range [][]events.Requirement{t.Labels, t.Fields} {
			key = append(key, '|')
			for _, r := range requirements {
				key = AppendTexts(AppendTexts(append(key, ','), r.Key, r.Operator), r.Values...)
			}
		}
	}
	return string(append(key, ';'))
}

// AppendTexts writes texts so that no two lists read alike.
func AppendTexts(to []byte, texts ...string) []byte {
	for _, text := range texts {
		to = append(append(strconv.AppendInt(to, int64(len(text)), 10), ':'), text...)
	}
	return to
}
