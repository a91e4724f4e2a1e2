/* An HTTP server on loopback, with a fiber for each connection. It answers each request with the
 * target and headers that it was sent. Nothing is ever freed by hand.
 *
 * Usage: server [PORT]. With no port it takes a free one. Ctrl-C ends it. */
#include <arpa/inet.h>
#include <http_parser.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tenure/tenure.h>

#define PATIENCE (30 * TNR_SECOND)

/* Text is a list of pieces, the last first. */
typedef struct piece {
    struct piece *before;
    size_t end; /* the length of the text up to here */
    char bytes[];
} piece;

typedef struct {
    tnr_thread *self;
    int socket;
    piece *body;
    const char *part; /* what was put before the part of the request that is being read */
} connection;

static tnr_kind piece_kind;

static size_t length_of(const piece *text)
{
    return text ? text->end : 0;
}

static bool append(connection *c, const char *bytes, size_t length)
{
    piece *last = TNR_NEW_ARRAY(c->self, piece_kind, piece, bytes, length);
    if (!last)
        return false;
    TNR_STORE(c->self, last->before, c->body);
    last->end = length_of(c->body) + length;
    memcpy(last->bytes, bytes, length);
    c->body = last;
    return true;
}

/* The parser may give a part in several fragments. */
static int add_fragment(http_parser *parser, const char *part, const char *bytes, size_t length)
{
    connection *c = parser->data;
    bool begins = c->part != part;
    c->part = part;
    return (begins && !append(c, part, strlen(part))) || !append(c, bytes, length);
}

static int on_url(http_parser *parser, const char *bytes, size_t length)
{
    return add_fragment(parser, "You asked for ", bytes, length);
}

static int on_field(http_parser *parser, const char *bytes, size_t length)
{
    return add_fragment(parser, "\n", bytes, length);
}

static int on_value(http_parser *parser, const char *bytes, size_t length)
{
    return add_fragment(parser, " = ", bytes, length);
}

static int on_headers_complete(http_parser *parser)
{
    return append(parser->data, "\n", 1) ? 0 : -1;
}

static int respond(http_parser *parser)
{
    connection *c = parser->data;
    bool keeps_alive = http_should_keep_alive(parser);
    char head[128];
    size_t head_length =
        (size_t)snprintf(head, sizeof head,
                         "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: "
                         "%zu\r\nConnection: %s\r\n\r\n",
                         length_of(c->body), keeps_alive ? "keep-alive" : "close");
    const piece *body = parser->method == HTTP_HEAD ? NULL : c->body;
    size_t length = head_length + length_of(body);
    char *response = tnr_alloc_sized(c->self, TNR_BYTES, length);
    if (!response)
        return -1;
    memcpy(response, head, head_length);
    for (; body; body = body->before)
        memcpy(response + head_length + length_of(body->before), body->bytes,
               body->end - length_of(body->before));
    c->body = NULL;
    c->part = NULL;
    return tnr_write(c->self, c->socket, response, length, tnr_after(PATIENCE), NULL) != TNR_OK ||
           !keeps_alive;
}

static void *serve(tnr_thread *self, void *socket)
{
    static const char refusal[] =
        "HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
    static const http_parser_settings callbacks = {.on_url = on_url,
                                                   .on_header_field = on_field,
                                                   .on_header_value = on_value,
                                                   .on_headers_complete = on_headers_complete,
                                                   .on_message_complete = respond};
    connection c = {.self = self, .socket = (int)(intptr_t)socket};
    http_parser parser = {.data = &c};
    http_parser_init(&parser, HTTP_REQUEST);
    char input[2048];
    for (size_t length;
         tnr_read(self, c.socket, input, sizeof input, tnr_after(PATIENCE), &length) == TNR_OK &&
         length;)
        if (http_parser_execute(&parser, &callbacks, input, length) != length ||
            parser.http_errno || parser.upgrade)
            break;
    if (parser.http_errno && parser.http_errno != HPE_CB_message_complete)
        tnr_write(self, c.socket, refusal, sizeof refusal - 1, tnr_after(PATIENCE), NULL);
    close(c.socket);
    return NULL;
}

static void *accept_all(tnr_thread *self, void *listener)
{
    for (int socket;;) {
        if (tnr_accept(self, *(int *)listener, TNR_FOREVER, &socket) == TNR_OK) {
            if (tnr_fiber_spawn(self, NULL, serve, (void *)(intptr_t)socket, NULL) == TNR_OK)
                continue;
            close(socket);
        }
        /* Descriptors or memory have run out, until some connections end. */
        fprintf(stderr, "%s\n", tnr_error_message());
        tnr_sleep_until(self, tnr_after(100 * TNR_MILLISECOND));
    }
    return NULL;
}

static int listen_on(uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        return -1;
    printf("http://127.0.0.1:%d/\n", ntohs(address.sin_port));
    fflush(stdout);
    return listener;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    unsigned long port = argc > 1 ? strtoul(argv[1], &end, 10) : 0;
    if (argc > 2 || port > UINT16_MAX || (end && (*end || end == argv[1]))) {
        fprintf(stderr, "usage: %s [PORT], with a port from 0 to 65535\n", argv[0]);
        return 2;
    }
    int listener = listen_on((uint16_t)port);
    if (listener < 0) {
        perror("cannot listen");
        return 1;
    }
    tnr_thread *self, *acceptor;
    if (tnr_start(NULL, &self) == TNR_OK &&
        (piece_kind = TNR_ARRAY_KIND(piece, bytes, TNR_RAW, before)) &&
        tnr_fiber_spawn(self, NULL, accept_all, &listener, &acceptor) == TNR_OK)
        tnr_thread_join(self, acceptor, TNR_FOREVER, NULL);
    fprintf(stderr, "%s\n", tnr_error_message());
    return 1;
}
