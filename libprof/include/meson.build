install_headers('parspan.h', 'parspan.f90')
