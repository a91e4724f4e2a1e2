;;;; Compiles the workloads and saves them as an executable, so that no run pays for compiling:
;;;;   sbcl --script build.lisp OUTPUT
;;;; Each file builds the same objects as the C file of its name, which describes the workload,
;;;; and arrives at the same checksum.

(defpackage :bench
  (:use :common-lisp))
(in-package :bench)

(proclaim '(optimize (speed 3) (safety 0) (debug 0)))
(proclaim '(sb-ext:muffle-conditions sb-ext:compiler-note))

(let ((output (sb-ext:parse-native-namestring (second sb-ext:*posix-argv*))))
  (dolist (name '("common" "binary-trees" "gcbench" "live-tree" "churn" "splay" "strings"
                  "dynamic" "main"))
    (multiple-value-bind (compiled warned)
        (compile-file (make-pathname :name name :defaults *load-truename*)
                      :output-file (make-pathname :name name :type "fasl" :defaults output))
      (when warned
        (error "~A.lisp did not compile cleanly" name))
      (load compiled)))
  (sb-ext:save-lisp-and-die output :executable t :toplevel 'main :save-runtime-options t))
