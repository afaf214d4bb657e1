package main

import (
	"bytes"
	_ "embed"
	"text/template"

	"evenkeel.dev/evenkeel/pkg/events"
)

//go:embed asyncapi.yaml.tmpl
var asyncAPITemplate string

func asyncAPI(summaries map[events.Kind]string) ([]byte, error) {
	document, err := template.New("").Funcs(template.FuncMap{"file": fileName}).Parse(asyncAPITemplate)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = document.Execute(&out, summaries)
	return out.Bytes(), err
}
