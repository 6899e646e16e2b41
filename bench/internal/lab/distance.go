package lab

import (
	"bytes"
	"net"
	"time"
)

// At returns the database's URL by way of a proxy that adds to the time of a round trip,
// and does not limit the rate. Zero means no proxy.
func (db *Database) At(roundTrip time.Duration) (url string) {
	if roundTrip == 0 {
		return db.URL
	}
	db.lab.Do(func() error {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		db.lab.cleanups = append(db.lab.cleanups, func() { _ = listener.Close() })
		go relay(listener, db.Server.Addr, roundTrip/2)
		url = db.URLAt(listener.Addr().String())
		return nil
	})
	return url
}

func relay(listener net.Listener, target string, delay time.Duration) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", target)
		if err != nil {
			_ = client.Close() // which tells the client
			continue
		}
		go forward(client, server, delay)
		go forward(server, client, delay)
	}
}

func forward(from, to net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 256)
	go func() {
		defer close(inFlight)
		buf := make([]byte, 128<<10)
		for {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			inFlight <- packet{bytes.Clone(buf[:n]), time.Now().Add(delay)}
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // if it is closed, the other direction closes from
	}
	_ = to.Close()
}
