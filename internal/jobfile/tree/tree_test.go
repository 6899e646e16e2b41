package tree

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/tailscale/hujson"
)

func mustParse(t *testing.T, name, text string) *Node {
	t.Helper()
	root, err := Parse(name, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func asJSON(n *Node) string { return string(n.AppendJSON(nil)) }

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const want = `{"a":[1.50,"北京\tx\ny"],"b":true}`
	wide := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(want)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"mark.json":        "\uFEFF" + want,
		"utf16.json":       string(wide),
		"comments.json":    "// top\r\n{\"a\": /* in */ [1.50, // \xB1\xB1\xBE\xA9\r\n\"北京\\tx\\ny\",], \"b\": true,} // end",
		"raw.json":         "{\"a\": [1.50, \"北京\tx\ny\"],\u00A0\"b\":\u3000true}",
		"job.yaml":         "a:\n  - 1.50\n  - \"北京\\tx\\ny\"\nb: true\n---\n",
		"yaml-by-its-look": "a: [1.50, \"北京\\tx\\ny\"]\nb: true",
		"json-by-its-look": "// c\n" + want,
	} {
		if got := asJSON(mustParse(t, name, text)); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestYAMLKeepsWhatWasWritten(t *testing.T) {
	got := asJSON(mustParse(t, "j.yml", `
base: &base {zip: 010, day: 2024-01-02, big: 123456789012345678901234567890.10, no: no, up: True, none: ~}
copy:
  <<: *base
  zip: "7"
`))
	const rest = `"day":"2024-01-02","big":123456789012345678901234567890.10,"no":"no","up":"True","none":null}`
	if diff := cmp.Diff(`{"base":{"zip":"010",`+rest+`,"copy":{"zip":"7",`+rest+`}`, got); diff != "" {
		t.Error(diff)
	}
}

func TestSyntaxErrorsGivePlaceAndCause(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := '1'; i <= '9'; i++ {
		bomb += strings.NewReplacer("N", string(i), "P", string(i-1)).Replace("aN: &aN [*aP, *aP, *aP, *aP, *aP, *aP, *aP, *aP, *aP]\n")
	}
	for _, c := range []struct{ name, text, place, cause string }{
		{"j.json", "{\"a\": 1\n \"b\": 2}", "2:2", "comma is missing"},
		{"j.json", `{"北京": [1 2]}`, "1:11", "comma is missing"},
		{"j.json", `{"a": "say "canary""}`, "1:13", `not written \"`},
		{"j.json", `{"a": 1,, "b": 2}`, "1:9", "one comma too many"},
		{"j.json", `{"a": 1，"b": 2}`, "1:8", "full-width"},
		{"j.json", `{“a”: 1}`, "1:2", "typographic"},
		{"j.json", `{'a': 1}`, "1:2", "not single ones"},
		{"j.json", `{a: 1}`, "1:2", "key in double quotes"},
		{"j.json", `{"a" 1}`, "1:6", "colon is missing"},
		{"j.json", `{"a": }`, "1:7", "value is missing"},
		{"j.json", `{"password": canary}`, "1:14", "needs double quotes"},
		{"j.json", `{"a": 007}`, "1:7", "needs double quotes"},
		{"j.json", `{"a": "\N"}`, "1:8", `written \\`},
		{"j.json", `{"a": "\001"}`, "1:8", `\u0001`},
		{"j.json", `{"a": "C:\users"}`, "1:7", `written \\`},
		{"j.json", "{\n\"a\": \"canary,\n\"b\": 2}", "2:6", "closing quote missing"},
		{"j.json", `{"a": "canary}`, "1:7", "no closing quote"},
		{"j.json", "{\"a\": \"\xB1\xB1\"}", "1:7", "GBK"},
		{"j.json", "{\n\"a\": [1}", "2:8", "] should close what line 2 opened"},
		{"j.json", `{"a": [1, "b": 2}`, "1:14", "] missing"},
		{"j.json", "{\"a\": {\n", "2:1", "ends before the }"},
		{"j.json", `{}}`, "1:3", "one closing bracket too many"},
		{"j.json", "{\n# note\n}", "2:1", "starts with //"},
		{"j.json", `{/* note }`, "1:2", "never closed"},
		{"j.json", " \n", "1:1", "empty"},
		{"j.json", strings.Repeat("[", 1<<20), "1:66", "nested"},
		{"j.json", strings.Repeat(" ", MaxSize+1), "1:1", "over 8 MiB"},
		{"j.yaml", "a: 1\nb: c: d\n", "2:1", "indentation"},
		{"j.yaml", "password: *canary\n", "1:1", "put it in quotes"},
		{"j.yaml", "password: !canary\n", "1:11", "put it in quotes"},
		{"j.yaml", "a: 1\n---\nb: 2\n", "2:1", "second document"},
		{"j.yaml", "a: &a [*a]\n", "", "nested"},
		{"j.yaml", bomb, "", "more than"},
	} {
		_, err := Parse(c.name, []byte(c.text))
		if err == nil || !strings.HasPrefix(err.Error(), c.name+":"+c.place) || !strings.Contains(err.Error(), c.cause) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%.40q: got %v, want %s and %q", c.text, err, c.place, c.cause)
		}
	}
}

func TestVariables(t *testing.T) {
	values := map[string]string{
		"a": "1", "ab": "2", "empty": "", "quote": `x", "y": "\`, "again": "${a}", "list": `"p", "q"`, "zip": "007", "env:PW": "null",
	}
	for _, c := range []struct{ text, want, undefined string }{
		{`["$a $ab ${a}b $a} ${empty}|"]`, `["1 2 1b 1} |"]`, ""},
		{`{"k$a": "$quote", "b": "$again"}`, `{"k1":"x\", \"y\": \"\\","b":"${a}"}`, ""},
		{`{"n": ${a}, "m": $ab, "z": ${zip}, "q": ${quote}, "l": [${list}, 3], "s": ${list}}`, `{"n":1,"m":2,"z":"007","q":"x\", \"y\": \"\\","l":["p","q",3],"s":"\"p\", \"q\""}`, ""},
		{`{"password": ${env:PW}}`, `{"password":"null"}`, ""},
		{`["V$SESSION $1 $.id $body$ $$x $${1,2}$$ 5$ ${$}{a}"]`, `["V$SESSION $1 $.id $body$ $$x $${1,2}$$ 5$ ${a}"]`, ""},
		{`["$abc ${b} ${a:-0}", $c] // ${d}`, `["$abc ${b} ${a:-0}","$c"]`, "$abc {b} {a:-0} {c}"},
	} {
		var undefined []string
		root := mustParse(t, "j.json", c.text)
		Variables{
			Lookup: func(name string) (string, bool) { value, ok := values[name]; return value, ok },
			Undefined: func(_ *Node, name string, braced bool) {
				undefined = append(undefined, map[bool]string{true: "{" + name + "}", false: "$" + name}[braced])
			},
		}.Expand(root)
		if diff := cmp.Diff([]string{c.want, c.undefined}, []string{asJSON(root), strings.Join(undefined, " ")}); diff != "" {
			t.Errorf("%s: %s", c.text, diff)
		}
	}
}

func TestUnderlayMergesLeafByLeaf(t *testing.T) {
	job := mustParse(t, "job.json", `{"a": {"x": 1, "n": null}, "list": ["j"], "s": 5}`)
	job.Underlay(mustParse(t, "core.json", `{"a": {"x": 2, "y": 3, "n": 4}, "list": ["c", "d"], "s": {"t": 1}}`))
	if diff := cmp.Diff(`{"a":{"x":1,"n":4,"y":3},"list":["j","d"],"s":5}`, asJSON(job)); diff != "" {
		t.Error(diff)
	}
	if n := job.Find("list[1]"); n.File != "core.json" || n.Path() != "list[1]" {
		t.Errorf("got %s in %s", n.Path(), n.File)
	}
}

// FuzzParse holds the parser to an independent one wherever that accepts the text.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1, -2.5e3, "x\u00e9\n", true, null,], /* c */ "b": {},} // end` + "\n",
		`{"n": ${n}, "$k": "$a ${b} ${env:C} ${$}", "l": [$l]}`, "a: &x [1, b]\nc: {<<: {d: *x}}\n", "\xFF\xFE{\x00}\x00",
	} {
		f.Add([]byte(seed))
	}
	plain := func(t *testing.T, data []byte) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			t.Fatalf("%q: %v", data, err)
		}
		return value
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		standard, notJSON := hujson.Standardize(bytes.Clone(data))
		for _, name := range []string{"j.json", "j.yaml"} {
			comparable := name == "j.json" && notJSON == nil && utf8.Valid(data)
			root, err := Parse(name, data)
			if err != nil {
				if fault, ok := errors.AsType[*Error](err); !ok || fault.Line < 1 || comparable && !strings.Contains(fault.Message, "nested") {
					t.Fatal(err)
				}
				continue
			}
			if got := plain(t, root.AppendJSON(nil)); comparable && !cmp.Equal(plain(t, standard), got) {
				t.Fatalf("read as %s", asJSON(root))
			}
			Variables{Lookup: func(name string) (string, bool) { return string(data), len(name)%2 == 1 }, Undefined: func(*Node, string, bool) {}}.Expand(root)
			plain(t, root.AppendJSON(nil))
			root.Follow(string(data))
		}
		escaped := &Node{Kind: String, Text: Escape(string(data))}
		if (Variables{}).Expand(escaped); escaped.Text != string(data) {
			t.Fatalf("Escape and Expand give %q", escaped.Text)
		}
	})
}
