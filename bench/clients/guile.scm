;; Compiles modules of Guile's own library, with the optimiser on.
(use-modules (system base compile) (rnrs bytevectors) (srfi srfi-1))

(define modules
  '("ice-9/getopt-long" "ice-9/regex" "srfi/srfi-69" "ice-9/vlist" "web/uri" "ice-9/ftw"
    "sxml/xpath" "ice-9/pretty-print" "srfi/srfi-14" "ice-9/optargs"))

(define (compiled-size name)
  (call-with-input-file (%search-load-path name)
    (lambda (port) (bytevector-length (read-and-compile port #:to 'bytecode #:warning-level 0)))))

(for-each (lambda (name) (format #t "~a: ~a bytes~%" name (compiled-size name)))
          (take modules (string->number (cadr (command-line)))))
