package testserver

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/internal/assert"
)

// connect returns both ends of a connection through a new proxy.
func connect(t *testing.T) (p *Proxy, client, server net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", host+":0")
	assert.NoError(t, err)
	defer listener.Close()
	p = NewProxy(t, listener.Addr().String())
	client, err = net.Dial("tcp", p.Addr)
	assert.NoError(t, err)
	server, err = listener.Accept()
	assert.NoError(t, err)
	t.Cleanup((&link{client, server}).close)
	return p, client, server
}

func TestFaultsDecideWhatTheServerReceives(t *testing.T) {
	messages := []string{"commit;", "copy;", "com", "mit;", "commit;", "end;"}
	for name, tc := range map[string]struct {
		fault Fault
		want  string
	}{
		"after some bytes": {Fault{Bytes: 9}, "commit;co"},
		"before a pattern": {Fault{Pattern: "COPY"}, "commit;"},
		"after a pattern":  {Fault{Action: CutAfter, Pattern: "COPY"}, "commit;copy;"},
		"across reads":     {Fault{Pattern: "COMMIT", Following: "COPY"}, "commit;copy;com"},
		"the third time":   {Fault{Pattern: "COMMIT", Skip: 2}, "commit;copy;commit;"},
		"a delay":          {Fault{Action: Delay, Pattern: "COPY", Wait: time.Millisecond}, "commit;copy;commit;commit;end;"},
	} {
		t.Run(name, func(t *testing.T) {
			p, client, server := connect(t)
			p.MustStrike(t, tc.fault)
			var got []byte
			for _, message := range messages {
				_, _ = io.WriteString(client, message)
				buf := make([]byte, len(message))
				n, _ := io.ReadFull(server, buf)
				got = append(got, buf[:n]...)
				_, _ = io.WriteString(server, "k")
				if _, err := client.Read(buf[:1]); err != nil {
					break
				}
			}
			if string(got) != tc.want {
				t.Errorf("the server received %q, want %q", got, tc.want)
			}
		})
	}
}

func TestAFrozenConnectionGoesOnWhenThawed(t *testing.T) {
	p, client, server := connect(t)
	frozen := p.Inject(Fault{Action: Freeze, Direction: ToClient, Bytes: 2})
	_, _ = io.WriteString(server, "abcd")
	<-frozen
	buf := make([]byte, 4)
	if n, err := client.Read(buf); n != 2 {
		t.Fatalf("read %q, %v while frozen; want two bytes", buf[:n], err)
	}
	p.Thaw()
	if _, err := io.ReadFull(client, buf[2:]); err != nil || string(buf) != "abcd" {
		t.Errorf("read %q, %v", buf, err)
	}
}
