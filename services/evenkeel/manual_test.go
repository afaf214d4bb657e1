package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	transcript = regexp.MustCompile(`(?m)^\$ evenkeel (.* -f deploy/.*)\n((?:[^$` + "`" + `].*\n)+)`)
	excerpt    = regexp.MustCompile("(?s)```yaml\n# (deploy/\\S+)\n(.*?)```")
	codeBlock  = regexp.MustCompile("(?s)```.*?```")
)

// manualPages goes to the repository's root, and returns the text of each page by its path.
func manualPages(t *testing.T) map[string]string {
	t.Chdir("../..")
	pages := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		for _, page := range must(filepath.Glob(pattern)) {
			pages[page] = string(must(os.ReadFile(page)))
		}
	}
	return pages
}

// captured returns the first group of each match.
func captured(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

// A transcript shows some lines of the output, in order. An excerpt begins with its file's name.
func TestTheManualsExamplesHold(t *testing.T) {
	for page, text := range manualPages(t) {
		examples := transcript.FindAllStringSubmatch(text, -1)
		isRecipe := filepath.Dir(page) == "docs/recipes" && page != alertsPage || page == "docs/migration.md" || page == "docs/first-steps.md"
		if isRecipe && len(examples) == 0 {
			t.Errorf("%s has no example to run", page)
		}
		for _, example := range examples {
			output := must(execute(t.Context(), strings.Fields(example[1])...))
			rest := output
			for line := range strings.Lines(example[2]) {
				var found bool
				if _, rest, found = strings.Cut(rest, strings.TrimPrefix(strings.TrimSpace(line), "...")); !found {
					t.Errorf("%s: %s does not print %q:\n%s", page, example[1], line, output)
					break
				}
			}
		}
		for _, quoted := range excerpt.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(string(must(os.ReadFile(quoted[1]))), quoted[2]) {
				t.Errorf("%s quotes what %s does not have:\n%s", page, quoted[1], quoted[2])
			}
		}
		for _, file := range captured(`kubectl apply -f (deploy/[a-z][\w/.-]*[a-z/])[\s`+"`]", text) {
			if _, err := os.Stat(file); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}

const alertsPage = "docs/recipes/alerts.md"

func TestEveryAlertHasItsRecipe(t *testing.T) {
	recipes := captured(`(?m)^## (.*)`, manualPages(t)[alertsPage])
	alerts := captured(`- alert: (\w+)`, string(must(os.ReadFile("deploy/helm/evenkeel/files/alerts.yaml"))))
	if len(alerts) == 0 || !slices.Equal(recipes, alerts) {
		t.Errorf("%s covers %v, and the chart has %v", alertsPage, recipes, alerts)
	}
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(text string) (all []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range captured(`(?m)^#+ (.*)`, codeBlock.ReplaceAllString(text, "")) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return all
}

func TestTheManualsLinksAreWhole(t *testing.T) {
	pages := manualPages(t)
	linked := map[string]bool{"README.md": true}
	for page, text := range pages {
		for _, link := range captured(`\]\(([^:)\s]+)\)`, codeBlock.ReplaceAllString(text, "")) {
			path, anchor, _ := strings.Cut(link, "#")
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
				linked[target] = true
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s: the link to %s is broken", page, link)
			}
		}
	}
	for page := range pages {
		if !linked[page] {
			t.Errorf("no page links to %s", page)
		}
	}
}
