schema_header = custom_target(input: 'cutlog.fbs', output: 'cutlog_generated.h',
  command: [find_program('flatc'), '--cpp', '-o', '@OUTDIR@', '@INPUT@'])
