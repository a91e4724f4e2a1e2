;;;; Compiles the jobs and saves them as an executable:
;;;;   sbcl --script build.lisp OUTPUT

(let ((output (sb-ext:parse-native-namestring (second sb-ext:*posix-argv*))))
  (load (compile-file (make-pathname :name "jobs" :defaults *load-truename*)
                      :output-file (make-pathname :name "jobs" :type "fasl" :defaults output)))
  (sb-ext:save-lisp-and-die output :executable t :toplevel 'main :save-runtime-options t))
