# usage: make -C tests/vm out=FOLDER
#
# Builds the plugin, the comparer, and the folder that the guest sees as /opt/vm.
ifndef out
$(error Give the folder to build in, as out=FOLDER)
endif

warnings = -Wall -Wextra -Wconversion -Wno-missing-field-initializers
cxx = g++ -std=c++20 -O2 $(warnings)
cc = gcc -O2 -g -pthread $(warnings)

guest = $(out)/guest
libraries = $(wildcard workloads/lib*.c)
programs = $(filter-out $(libraries),$(wildcard workloads/*.c guest/*.c))
copies = guest/start guest/record guest/record_cases guest/run_ptsb $(wildcard sets/* workloads/*)

all: $(out)/plugin.so $(out)/compare $(guest)/bin/signals32 \
  $(patsubst %.c,$(guest)/bin/%,$(notdir $(programs))) \
  $(patsubst %.c,$(guest)/bin/%.so,$(notdir $(libraries))) \
  $(addprefix $(guest)/source/,$(copies))

# As one unit, the sources compile sooner, and the path of each instruction is inlined.
as_one_unit = $(addprefix -include ,$(filter %.cpp,$^)) -x c++ /dev/null

$(out)/plugin.so: $(wildcard plugin/*) truth_format.hpp guest/messages.h | $(guest)/bin
	$(cxx) -shared -fPIC -fvisibility=hidden $(as_one_unit) -lZydis -o $@

$(out)/compare: $(wildcard compare/*) truth_format.hpp | $(guest)/bin
	$(cxx) $(as_one_unit) -o $@

$(guest)/bin/%: guest/%.c guest/messages.h | $(guest)/bin
	$(cc) $< -o $@

$(guest)/bin/%: workloads/%.c workloads/work.h | $(guest)/bin
	$(cc) $< -o $@

$(guest)/bin/%32: workloads/%.c workloads/work.h | $(guest)/bin
	$(cc) -m32 $< -o $@

$(guest)/bin/%.so: workloads/%.c workloads/work.h | $(guest)/bin
	$(cc) -shared -fPIC $< -o $@

$(guest)/source/%: %
	install -D $< $@

$(guest)/bin:
	mkdir -p $@
