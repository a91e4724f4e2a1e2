// What examples/server.c does, on net/http. With the argument "bare" it does so on plain sockets,
// with a parser that is only good enough for the load generator.
package main

import (
	"bufio"
	"bytes"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
)

func answer(w http.ResponseWriter, r *http.Request) {
	body := []byte("You asked for " + r.RequestURI + "\nHost = " + r.Host + "\n")
	for name, values := range r.Header {
		for _, value := range values {
			body = append(body, name+" = "+value+"\n"...)
		}
	}
	w.Header().Set("Content-Type", "text/plain")
	w.Header()["Date"] = nil
	w.Write(body)
}

func serveBare(connection net.Conn) {
	defer connection.Close()
	input := bufio.NewReader(connection)
	for {
		line, err := input.ReadSlice('\n')
		if err != nil {
			return
		}
		body := append(append(make([]byte, 0, 128), "You asked for "...), bytes.Fields(line)[1]...)
		for line, _ = input.ReadSlice('\n'); len(line) > 2; line, _ = input.ReadSlice('\n') {
			name, value, _ := bytes.Cut(line[:len(line)-2], []byte(": "))
			body = append(append(append(append(body, '\n'), name...), " = "...), value...)
		}
		response := append(make([]byte, 0, 256), "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: "...)
		response = strconv.AppendInt(response, int64(len(body)+1), 10)
		response = append(append(response, "\r\nConnection: keep-alive\r\n\r\n"...), body...)
		connection.Write(append(response, '\n'))
	}
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s/\n", listener.Addr())
	if len(os.Args) < 2 {
		log.Fatal(http.Serve(listener, http.HandlerFunc(answer)))
	}
	for {
		connection, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go serveBare(connection)
	}
}
