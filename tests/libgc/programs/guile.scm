;; Threads, weak tables, guardians, continuations and a fork.
(use-modules (ice-9 threads) (srfi srfi-1))

(define (churn rounds)
  (let loop ((i 0) (sum 0.0))
    (if (< i rounds) (loop (+ i 1) (+ sum (apply + (map exact->inexact (iota 100))))) sum)))

(define child (primitive-fork))
(when (zero? child)
  (primitive-exit (if (= (churn 3000) (* 3000 4950)) 7 1)))
(format #t "child ~a~%" (status:exit-val (cdr (waitpid child))))

(define table (make-weak-key-hash-table))
(define guardian (make-guardian))

(define (fill name)
  (filter-map (lambda (i)
                (let ((key (list name i)))
                  (hashq-set! table key (number->string i))
                  (guardian (vector i))
                  (call/cc (lambda (return) (churn 1) (return (and (zero? (modulo i 10)) key))))))
              (iota 3000)))

(define kept (append-map join-thread (map (lambda (n) (call-with-new-thread (lambda () (fill n)))) (iota 4))))
(format #t "kept ~a~%"
        (count (lambda (key) (equal? (hashq-ref table key) (number->string (cadr key)))) kept))

(let wait ((guarded 0))
  (cond ((guardian) (wait (+ guarded 1)))
        ((or (< guarded 10000) (> (hash-fold (lambda (key value count) (+ count 1)) 0 table) 3000)) (gc) (wait guarded))
        (else (format #t "most have died, and ~a live~%" (length kept)))))
