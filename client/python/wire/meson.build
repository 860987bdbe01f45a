# Meson puts a generated header in the directory that declares it, and this one is wire/'s.
schema_header = custom_target(input: '../../../wire/cutlog.fbs', output: 'cutlog_generated.h',
  command: [find_program('flatc'), '--cpp', '-o', '@OUTDIR@', '@INPUT@'])
