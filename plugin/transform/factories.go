package transform

import (
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sluice-etl/sluice/plugin"
)

// Factories returns the transformers under their names in job files: select, drop, rename,
// cast, mask, dx_substr, dx_pad, dx_replace, dx_filter, dx_digest and dx_map.
func Factories() []plugin.Factory {
	return []plugin.Factory{
		plugin.TransformerFactory("select", "Keeps only the named columns, in this order.", func(p listParams) (transformer, error) {
			return Select(p.Columns...), nil
		}),
		plugin.TransformerFactory("drop", "Removes the named columns.", func(p listParams) (transformer, error) {
			return Drop(p.Columns...), nil
		}),
		plugin.TransformerFactory("rename", "Gives columns new names.", func(p renameParams) (transformer, error) {
			return Rename(p.Columns), nil
		}),
		plugin.TransformerFactory("cast", "Converts columns to other types, exactly.", castParams.build),
		plugin.TransformerFactory("mask", "Hides the characters of columns.", maskParams.build),

		dataxFactory("dx_substr", "Keeps a part of a text.", "start, length", dataxEdit(dataxSubstring)),
		dataxFactory("dx_pad", "Pads or cuts a text to a length.", "l or r, length, pad", dataxEdit(dataxPad)),
		dataxFactory("dx_replace", "Replaces a part of a text, by position.", "start, length, text", dataxEdit(dataxReplace)),
		dataxFactory("dx_digest", "Replaces a text by its hash.", "md5 or sha1 or sha256, toLowerCase or toUpperCase", dataxEdit(dataxDigest)),
		dataxFactory("dx_map", "Applies + - * / % or ^ to a number.", "operator, number", dataxEdit(func(paras []string) edit {
			return calculation(paras[0], paras[1], plugin.KindText)
		})),
		dataxFactory("dx_filter", "Drops the records for which a condition holds.", "operator, value", func(name string, t target, paras []string) (binder, error) {
			c, err := newCondition(paras[0], paras[1])
			return c.on(name, t), err
		}),
	}
}

type listParams struct {
	Columns []string `param:"columns,required" doc:"The names of the columns."`
}

type renameParams struct {
	Columns map[string]string `param:"columns,required" doc:"Maps old names to new ones."`
}

type castParams struct {
	Columns map[string]plugin.Type `param:"columns,required" doc:"Maps names to types, such as int, text(40), decimal(12,2) or date(dd/MM/yyyy)."`
}

func (p castParams) build() (transformer, error) {
	var edits []columnEdit
	for _, name := range slices.Sorted(maps.Keys(p.Columns)) {
		edits = append(edits, columnEdit{target{name: name}, cast(p.Columns[name])})
	}
	return editing("cast", edits...), nil
}

type maskParams struct {
	Columns   []string `param:"columns,required" doc:"The names of the columns."`
	KeepFirst int      `doc:"How many characters stay visible at the start."`
	KeepLast  int      `doc:"How many characters stay visible at the end. A text with no more than the kept characters is hidden whole."`
	With      string   `doc:"The character that stands for each hidden one. The default is *."`
}

func (p maskParams) build() (transformer, error) {
	var faults []error
	if p.KeepFirst < 0 {
		faults = append(faults, plugin.BadParam("keepFirst", "must not be negative"))
	}
	if p.KeepLast < 0 {
		faults = append(faults, plugin.BadParam("keepLast", "must not be negative"))
	}
	if utf8.RuneCountInString(p.With) > 1 {
		faults = append(faults, plugin.BadParam("with", "must be one character"))
	}
	config := MaskConfig{KeepFirst: p.KeepFirst, KeepLast: p.KeepLast}
	config.With, _ = utf8.DecodeRuneInString(cmp.Or(p.With, "*"))
	var edits []columnEdit
	for _, name := range p.Columns {
		edits = append(edits, columnEdit{target{name: name}, mask(config)})
	}
	return editing("mask", edits...), errors.Join(faults...)
}

type dataxParams struct {
	ColumnIndex *int           `param:"columnIndex,required" doc:"The position of the column, from 0."`
	Paras       []string       `param:"paras,required" doc:"The arguments, in the order that the summary gives."`
	Context     map[string]any `doc:"Ignored, as by DataX's own transformers."`
}

type dataxBuilder func(name string, t target, paras []string) (binder, error)

// dataxFactory returns the factory of a transformer whose arguments usage lists.
func dataxFactory(name, summary, usage string, build dataxBuilder) plugin.Factory {
	return plugin.TransformerFactory(name, summary+" paras: "+usage+".", func(p dataxParams) (transformer, error) {
		t := target{datax: true}
		if p.ColumnIndex != nil {
			t.index = *p.ColumnIndex
		}
		if t.index < 0 {
			return nil, plugin.BadParam("columnIndex", "must not be negative")
		}
		if want := strings.Count(usage, ",") + 1; len(p.Paras) != want {
			return nil, plugin.BadParam("paras", "has %d items, and %s takes %d: %s", len(p.Paras), name, want, usage)
		}
		b, err := build(name, t, p.Paras)
		if err != nil {
			return nil, &plugin.ParamError{Key: "paras", Err: err}
		}
		return b, nil
	})
}

func dataxEdit(read func(paras []string) edit) dataxBuilder {
	return func(name string, t target, paras []string) (binder, error) {
		e := read(paras)
		return editing(name, columnEdit{t, e}), e.fault
	}
}

func integers(texts ...string) ([]int, error) {
	numbers := make([]int, len(texts))
	for i, text := range texts {
		var err error
		if numbers[i], err = strconv.Atoi(strings.TrimSpace(text)); err != nil {
			return nil, fmt.Errorf("%q is not a whole number", text)
		}
	}
	return numbers, nil
}

func dataxSubstring(paras []string) edit {
	n, err := integers(paras...)
	if err != nil {
		return edit{fault: err}
	}
	return substring(n[0], n[1])
}

func dataxReplace(paras []string) edit {
	n, err := integers(paras[:2]...)
	if err != nil {
		return edit{fault: err}
	}
	return replacement(n[0], n[1], paras[2])
}

func dataxPad(paras []string) edit {
	side := strings.ToLower(paras[0])
	if side != "l" && side != "r" {
		return faulty("the side %q is neither l nor r", paras[0])
	}
	n, err := integers(paras[1])
	if err != nil {
		return edit{fault: err}
	}
	return padding(n[0], paras[2], side == "l")
}

func dataxDigest(paras []string) edit {
	newHash := map[string]func() hash.Hash{"md5": md5.New, "sha1": sha1.New, "sha256": sha256.New}[strings.ToLower(paras[0])]
	if newHash == nil {
		return faulty("the hash %q is not md5, sha1 or sha256", paras[0])
	}
	letters, ok := map[string]LetterCase{"tolowercase": LowerCase, "touppercase": UpperCase}[strings.ToLower(paras[1])]
	if !ok {
		return faulty("%q is neither toLowerCase nor toUpperCase", paras[1])
	}
	return digest(newHash, letters)
}
