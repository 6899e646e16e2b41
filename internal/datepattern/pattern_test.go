package datepattern_test

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/internal/datepattern"
)

func compile(t testing.TB, text string) *datepattern.Pattern {
	t.Helper()
	p, err := datepattern.Compile(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestWriting(t *testing.T) {
	at := time.Date(2024, 3, 5, 0, 7, 9, 120_450_000, time.FixedZone("", 5*3600+1800))
	for pattern, want := range map[string]string{
		"yyyy年M月d日 H时m分s秒":        "2024年3月5日 0时7分9秒",
		"yy y DDD":                "24 2024 065",
		"EEE EEEE MMM MMMM":       "Tue Tuesday Mar March",
		"HH kk KK hh a":           "00 24 00 12 AM",
		"hh:mm":                   "00:07",
		"s.S s.SSS s.SSSSSSSSSS":  "9.12 9.120 9.1204500000",
		"H X XX XXX Z z":          "0 +0530 +0530 +05:30 +0530 GMT+05:30",
		"H 'o''clock' ''yy 'at' ": "0 o'clock '24 at ",
	} {
		if got := string(compile(t, pattern).Append(nil, at)); got != want {
			t.Errorf("%q wrote %q, want %q", pattern, got, want)
		}
	}
	localMeanTime := time.Date(1900, 1, 1, 8, 5, 43, 0, time.FixedZone("", 29143))
	if got := string(compile(t, "HH:mm:ssXXX").Append(nil, localMeanTime)); got != "00:00:00Z" {
		t.Errorf("an offset with seconds wrote %q", got)
	}
}

// readings holds a pattern, a text, and its time in RFC 3339 or nothing if it is refused.
var readings = [][3]string{
	{"yyyy-MM-dd", "2024-3-5", "2024-03-05T00:00:00Z"},
	{"yyyy-MM-dd", "2024-02-30", ""},
	{"yyyy-MM-dd", "2024-13-01", ""},
	{"yyyy-MM-dd", "2024-01-02 10:11", ""},
	{"yyyy-MM-dd", "2024-01", ""},
	{"yyyy-MM-dd", "", ""},
	{"d/M/yyyy", "1/2/24", ""},
	{"d/M/yy", "1/2/2024", "2024-02-01T00:00:00Z"},
	{"yyyyMMdd", "20240305", "2024-03-05T00:00:00Z"},
	{"yMMdd", "20240305", "2024-03-05T00:00:00Z"},
	{"yyyyMMdd", "2024035", ""},
	{"yyyyMMdd", "202403051", ""},
	{"yyyyMMddHHmmssSSS", "20240305100709120", "2024-03-05T10:07:09.12Z"},
	{"yyyy-DDD", "2024-366", "2024-12-31T00:00:00Z"},
	{"yyyy-DDD", "2023-366", ""},
	{"EEE, d MMM yyyy", "tuesday, 5 MARCH 2024", "2024-03-05T00:00:00Z"},
	{"EEE, d MMM yyyy", "Mon, 5 Mar 2024", ""},
	{"HH:mm:ss", "10:07:09.678901", "1970-01-01T10:07:09.678901Z"},
	{"HH:mm:ss", "10:07:09.1234567891", ""},
	{"HH:mm:ss", "24:00:00", ""},
	{"HH:mm:ss", "10:07:60", ""},
	{"HH:mm:ss.SSS", "10:07:09.5", "1970-01-01T10:07:09.5Z"},
	{"hh:mm", "15:30", "1970-01-01T15:30:00Z"},
	{"hh:mm", "12:30", "1970-01-01T12:30:00Z"},
	{"hh:mm a", "12:30 am", "1970-01-01T00:30:00Z"},
	{"hh:mm a", "12:30 PM", "1970-01-01T12:30:00Z"},
	{"hh:mm a", "13:30 PM", ""},
	{"HH:mm a", "13:30 AM", ""},
	{"kk:mm", "24:30", "1970-01-01T00:30:00Z"},
	{"HH:mmXXX", "10:00Z", "1970-01-01T10:00:00Z"},
	{"HH:mmXXX", "10:00-0330", "1970-01-01T10:00:00-03:30"},
	{"HH:mmXXX", "10:00Z+08", ""},
	{"HH:mm z", "10:00 GMT+8", "1970-01-01T10:00:00+08:00"},
	{"HH:mm z", "10:00 CST", ""},
}

func TestReading(t *testing.T) {
	for _, tc := range readings {
		var got string
		if at, ok := compile(t, tc[0]).Parse(tc[1]); ok {
			got = at.Format(time.RFC3339Nano)
		}
		if got != tc[2] {
			t.Errorf("%q read %q as %q, want %q", tc[0], tc[1], got, tc[2])
		}
	}
}

func TestTwoDigitYearsLieWithinEightyYearsBackAndTwentyAhead(t *testing.T) {
	for _, want := range []int{time.Now().Year() - 79, time.Now().Year(), time.Now().Year() + 19} {
		if got, ok := compile(t, "yy").Parse(strconv.Itoa(want)[2:]); !ok || got.Year() != want {
			t.Errorf("got %d, %t; want %d", got.Year(), ok, want)
		}
	}
}

func TestWrongPatternsAreExplained(t *testing.T) {
	for pattern, want := range map[string]string{
		"":                      "has no field",
		"yyyy-MM-dd'T":          "quote is not closed",
		"yyyy-MM-ddTHH:mm":      "the letter T",
		"YYYY-MM-dd":            "year of the week",
		"yyyy-mm-dd":            "the month is M",
		"yyyy-mm-dd hh:mm:ss":   "the month is M",
		"yyyy-MM-dd HH:MM:ss":   "the minute is m",
		"yyyy-MM-dd HH:MM":      "the minute is m",
		"HH:MM":                 "the minute is m",
		"yyyy-MM-DD":            "the day of the month is d",
		"yyyy-MM-dd HH:mm:SS":   "the second is s",
		"yyyyMMddHH":            "",
		"dd HH:mm":              "",
		"yyyy/MM/yyyy-MM-dd HH": "",
	} {
		if _, err := datepattern.Compile(pattern); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("Compile(%q) = %v, want %q", pattern, err, want)
		}
	}
}

func TestPatternsAgreeWithPackageTime(t *testing.T) {
	random := rand.New(rand.NewPCG(2024, 305))
	for text, layout := range map[string]string{
		"yyyy-MM-dd'T'HH:mm:ss.SSSSSSSSSXXX": "2006-01-02T15:04:05.000000000Z07:00",
		"EEE, d MMM yyyy HH:mm:ss Z":         "Mon, 2 Jan 2006 15:04:05 -0700",
		"EEEE MMMM dd yyyy h:m:s a XX":       "Monday January 02 2006 3:4:5 PM Z0700",
		"yyyyMMddHHmmss":                     "20060102150405",
		"M/d/yyyy hh:mm a":                   "1/2/2006 03:04 PM",
		"yyyy.DDD HH:mm:ss,SSS":              "2006.002 15:04:05,000",
	} {
		p := compile(t, text)
		for range 3000 {
			const first, last = -62135510400, 253402214399
			at := time.Unix(first+random.Int64N(last-first), random.Int64N(1e9)).In(time.FixedZone("", (random.IntN(105)-48)*900))
			written := string(p.Append(nil, at))
			if want := at.Format(layout); written != want {
				t.Fatalf("%q wrote %q, want %q", text, written, want)
			}
			want, err := time.Parse(layout, written)
			if got, ok := p.Parse(written); err != nil || !ok || !got.Equal(want) {
				t.Fatalf("%q read %q as %v, %t; want %v, %v", text, written, got, ok, want, err)
			}
		}
	}
}

func TestReadingsAllocateNothing(t *testing.T) {
	p, buf := compile(t, "EEE d MMM yyyy hh:mm:ss.SSS a XXX"), make([]byte, 0, 64)
	allocs := testing.AllocsPerRun(10, func() {
		at, offset, ok := p.ParseReading("Tue 5 Mar 2024 10:07:09.120 PM +05:30")
		if buf = p.AppendReading(buf[:0], at, offset); !ok {
			t.Fatal("the text was refused")
		}
	})
	if allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
}

// FuzzPattern tries any pattern, for panics.
func FuzzPattern(f *testing.F) {
	for _, tc := range readings {
		f.Add(tc[0], tc[1], int64(17e17))
	}
	f.Fuzz(func(t *testing.T, pattern, text string, nanos int64) {
		p, err := datepattern.Compile(pattern)
		if err != nil {
			return
		}
		written := p.Append([]byte("kept"), time.Unix(0, nanos).UTC())
		if !strings.HasPrefix(string(written), "kept") || len(written) == len("kept") {
			t.Fatalf("%q wrote %q", pattern, written)
		}
		for _, text := range []string{text, string(written[len("kept"):])} {
			if at, _, ok := p.ParseReading(text); ok && (at.Year() < 0 || at.Year() > 9999) {
				t.Fatalf("%q read %q as %v", pattern, text, at)
			}
		}
	})
}

// FuzzText checks that whatever a pattern reads, it writes as the same time.
func FuzzText(f *testing.F) {
	var patterns []*datepattern.Pattern
	for _, text := range []string{
		"yyyy-MM-dd HH:mm:ss.SSSSSSSSSX", "yyyyMMddHHmm", "E, d MMM y h:mm a z", "yyyy-D kk:mm", "d/M/yyyy K a",
	} {
		patterns = append(patterns, compile(f, text))
		f.Add(string(compile(f, text).Append(nil, time.Unix(17e8, 5).In(time.FixedZone("", -12600)))))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, p := range patterns {
			if at, ok := p.Parse(text); ok {
				if again, ok := p.Parse(string(p.Append(nil, at))); !ok || !again.Equal(at) {
					t.Fatalf("%q read %q as %v, and that again as %v, %t", p, text, at, again, ok)
				}
			}
		}
	})
}

func BenchmarkPattern(b *testing.B) {
	p := compile(b, "yyyy-MM-dd HH:mm:ss")
	b.Run("Parse", func(b *testing.B) {
		for b.Loop() {
			p.Parse("2024-03-05 10:07:09")
		}
	})
	b.Run("Append", func(b *testing.B) {
		var buf []byte
		for b.Loop() {
			buf = p.Append(buf[:0], time.Unix(17e8, 0).UTC())
		}
	})
}
