package tree

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

func parseYAML(name, text string) (*Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var document, second yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, &Error{Position{name, 1, 1}, "the file is empty"}
	} else if err != nil {
		return nil, yamlError(name, err)
	}
	switch err := decoder.Decode(&second); {
	case errors.Is(err, io.EOF):
	case err != nil:
		return nil, yamlError(name, err)
	case second.Content[0].ShortTag() != "!!null":
		return nil, &Error{Position{name, second.Line, 1}, "a second document starts here; a file holds one job"}
	}
	c := yamlConverter{file: name}
	return c.convert(document.Content[0], 0)
}

// yamlError takes apart the library's message, which is all that it offers.
func yamlError(name string, err error) error {
	parts := regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`).FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	message := parts[2] + "; check the indentation, and quote text that has any of : # @ * & ! { [ in it"
	if strings.Contains(message, "anchor") {
		// The library quotes the name, which may be a password that starts with a star.
		message = "a value starts with * but names no anchor; put it in quotes"
	}
	return &Error{Position{name, max(line, 1), 1}, message}
}

type yamlConverter struct {
	file string
	budget
}

// convert keeps a scalar's text, where the library would read 010 as 8 and 2024-01-02 as a time.
func (c *yamlConverter) convert(y *yaml.Node, depth int) (*Node, error) {
	n := &Node{Position: Position{c.file, y.Line, y.Column}}
	if err := c.spend(n.Position, depth, len(y.Value)); err != nil {
		return nil, err
	}
	switch tag := y.ShortTag(); {
	case y.Kind == yaml.AliasNode:
		return c.convert(y.Alias, depth+1)
	case !strings.HasPrefix(tag, "!!") || tag == "!!binary":
		return nil, &Error{n.Position, "YAML reads a value that starts with ! as a tag; put it in quotes"}
	case y.Kind == yaml.MappingNode:
		n.Kind = Object
		return n, c.members(n, y, depth+1)
	case y.Kind == yaml.SequenceNode:
		n.Kind = Array
		for _, item := range y.Content {
			child, err := c.convert(item, depth+1)
			if err != nil {
				return nil, err
			}
			n.adopt(child)
		}
	case tag == "!!null":
	case tag == "!!bool" && (y.Value == "true" || y.Value == "false"):
		n.Kind, n.Text = Bool, y.Value
	case tag != "!!str" && isNumber(y.Value):
		n.Kind, n.Text = Number, y.Value
	default:
		n.Kind, n.Text = String, y.Value
	}
	return n, nil
}

func (c *yamlConverter) members(n *Node, y *yaml.Node, depth int) error {
	var merged []*Node
	taken := map[string]bool{}
	for i := 0; i < len(y.Content); i += 2 {
		key := y.Content[i]
		at := Position{c.file, key.Line, key.Column}
		if key.Kind != yaml.ScalarNode {
			return &Error{at, "a key must be text; put quotes around a value that starts with {"}
		}
		child, err := c.convert(y.Content[i+1], depth)
		if err != nil {
			return err
		}
		if key.ShortTag() != "!!merge" {
			child.Name, child.Position, taken[key.Value] = key.Value, at, true
			n.adopt(child)
			continue
		}
		for _, source := range child.Items() {
			if source.Kind != Object {
				return &Error{at, "<< takes an object or a list of objects"}
			}
			merged = append(merged, source.Children...)
		}
	}
	for _, child := range merged {
		if !taken[child.Name] {
			taken[child.Name] = true
			n.adopt(child)
		}
	}
	return nil
}
