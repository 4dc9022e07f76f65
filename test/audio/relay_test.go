package audio

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"
)

// The parts of TURN (RFC 8656) that two peers need.
const (
	allocate, refresh, permit, send, data, success, failure = 0x3, 0x4, 0x8, 0x16, 0x17, 0x100, 0x110

	lifetimeAttr, peerAttr, dataAttr, relayedAttr, mappedAttr = 0xd, 0x12, 0x13, 0x16, 0x20
	integrityAttr, errorAttr, realmAttr, nonceAttr            = 0x8, 0x9, 0x14, 0x15
)

// newRelay starts a TURN server over TCP, which is how WebRTC passes usher's
// proxy, and returns its port. Its relayed addresses exist only in its memory.
func newRelay(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	var peers sync.Map
	go func() {
		for port := uint16(50000); ; port++ {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			// 198.51.100.1 and the port, masked with STUN's magic cookie.
			address := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16([]byte{0, 1}, port^0x2112), 0xc6336401^0x2112a442)
			peers.Store(string(address), conn)
			go relayFor(conn, address, &peers)
		}
	}()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func relayFor(conn net.Conn, address []byte, peers *sync.Map) {
	defer conn.Close()
	for header := make([]byte, 20); ; {
		_, err := io.ReadFull(conn, header)
		body := make([]byte, binary.BigEndian.Uint16(header[2:]))
		if _, cut := io.ReadFull(conn, body); err != nil || cut != nil {
			return
		}
		attrs := map[uint16][]byte{}
		for len(body) > 0 {
			size := int(binary.BigEndian.Uint16(body[2:]))
			attrs[binary.BigEndian.Uint16(body)], body = body[4:4+size], body[4+(size+3)&^3:]
		}
		message := func(kind uint16, attrs ...[]byte) []byte {
			return slices.Insert(field(kind, slices.Concat(attrs...)), 4, header[4:]...)
		}
		switch kind := binary.BigEndian.Uint16(header); {
		case kind == send:
			if peer, ok := peers.Load(string(attrs[peerAttr])); ok {
				_, _ = peer.(net.Conn).Write(message(data, field(peerAttr, address), field(dataAttr, attrs[dataAttr])))
			}
		case attrs[integrityAttr] == nil:
			_, _ = conn.Write(message(kind|failure, field(errorAttr, []byte{0, 0, 4, 1}), field(realmAttr, []byte("any")), field(nonceAttr, []byte("any"))))
		case kind == allocate, kind == refresh, kind == permit:
			_, _ = conn.Write(signed(message(kind|success, field(relayedAttr, address), field(mappedAttr, address),
				field(lifetimeAttr, []byte{0, 0, 2, 88}), field(integrityAttr, make([]byte, sha1.Size)))))
		}
	}
}

// signed fills in a message's last attribute, with the hashes that TURN prescribes.
func signed(message []byte) []byte {
	key := md5.Sum([]byte("any:any:any"))
	mac, at := hmac.New(sha1.New, key[:]), len(message)-sha1.Size
	mac.Write(message[:at-4])
	return mac.Sum(message[:at])
}

// field is a type, a length and a padded value.
func field(kind uint16, value []byte) []byte {
	return slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(kind)<<16|uint32(len(value))), value, make([]byte, -len(value)&3))
}
