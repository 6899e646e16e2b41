package cli

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestParamsSplitAsAShellWould(t *testing.T) {
	for line, want := range map[string][]string{
		"  -Da=1\t-Db=2\n":           {"-Da=1", "-Db=2"},
		`-Dt='a "b' -Du="c 'd" -Dv=`: {`-Dt=a "b`, `-Du=c 'd`, "-Dv="},
		`-Dq=\"x\ y\" -Dr="\"\\\$"`:  {`-Dq="x y"`, `-Dr="\$`},
		`-Dp=C:\data\in -Ds='\"'`:    {`-Dp=C:\data\in`, `-Ds=\"`},
		`-Dopen='a`:                  nil,
		`-Dend=a\`:                   nil,
	} {
		got, err := splitWords(line)
		if diff := cmp.Diff(want, got); diff != "" || (err != nil) != (want == nil) {
			t.Errorf("%s: %v %s", line, err, diff)
		}
	}
}

func TestNumbersAreWrittenAsDataXWritesThem(t *testing.T) {
	got := []string{
		byteSize(540), byteSize(1024), byteSize(1.5 * (1 << 20)), byteSize(1 << 50),
		javaSeconds(time.Millisecond), javaSeconds(999 * time.Second), javaSeconds(1234567891 * time.Millisecond),
	}
	if diff := cmp.Diff([]string{"540B", "1.00KB", "1.50MB", "1024.00TB", "0.001s", "999.000s", "1,234,567.891s"}, got); diff != "" {
		t.Error(diff)
	}
}
