# Compiles and links one configuration. Each directory's Makefile has lines like these:
#
#   obj-$(CONFIG_X) += file.o      linked when the symbol is on
#   drain-$(CONFIG_X) += file.o    the same, and proven at link time never to allocate
#   libs-$(CONFIG_X) += zstd       a system library; the symbol must depend on SYSTEM_LIBRARIES
#
# $(here) is that directory, for rules of its own; expand it at once, with := or in a target.

include $(O)/generated/config.mk
include core/build/toolchain.mk

objects :=
drain-objects :=
libs-y :=

define add-directory
here := $(1)
obj-y :=
drain-y :=
include $(1)/Makefile
objects += $$(addprefix $(O)/$(1)/,$$(obj-y) $$(drain-y))
drain-objects += $$(addprefix $(O)/$(1)/,$$(drain-y))
endef

makefiles := $(sort $(wildcard core/*/Makefile core/*/*/Makefile arch/*/Makefile arch/*/*/Makefile \
	drivers/*/Makefile drivers/*/*/Makefile))
$(foreach makefile,$(makefiles),$(eval $(call add-directory,$(makefile:/Makefile=))))
objects := $(sort $(objects))
$(foreach library,$(sort $(libs-y)),$(call need-library,$(library)))
libraries := $(addprefix -l,$(sort $(libs-y)))

warnings := -Wall -Wextra -Wshadow -Wundef -Wvla -Wformat=2 -Wno-format-nonliteral \
	-Wstrict-prototypes -Wmissing-prototypes -Wpointer-arith -Wwrite-strings \
	-Wno-unused-parameter $(if $(WERROR),-Werror)
cppflags := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DMREC_VERSION='"$(VERSION)"' \
	-I. -I$(O) -include $(O)/generated/config.h
# Without this, 32-bit glibc cannot tell the time or stat a file after January 2038.
cppflags += $(if $(filter i386 arm,$(CONFIG_ARCH)),-D_TIME_BITS=64)

ifeq ($(SANITIZE),)
cflags := -Os -ffunction-sections -fdata-sections -fno-pie -fno-stack-protector \
	-fno-asynchronous-unwind-tables -fno-unwind-tables -fno-strict-aliasing -g
# Each of these makes the binary smaller, where the compiler knows it.
smaller := -Oz -fomit-frame-pointer -fno-partial-inlining -fno-ipa-cp -fno-thread-jumps
smaller-x86_64 := -fcf-protection=none -malign-data=abi -fno-caller-saves -fno-move-loop-invariants
smaller-i386 := $(smaller-x86_64) -mpreferred-stack-boundary=2 -fno-inline-functions-called-once \
	-fno-expensive-optimizations -fno-tree-forwprop -fno-tree-fre -fno-tree-dominator-opts \
	-fno-tree-loop-im -fira-region=all
smaller-arm64 := -mno-outline-atomics -fno-data-sections -fno-move-loop-invariants
smaller-arm := -fno-data-sections -fno-move-loop-invariants -fno-caller-saves -fno-tree-loop-im \
	-fno-tree-dominator-opts -fno-tree-forwprop -fno-schedule-insns2 -fno-if-conversion \
	-fno-ssa-phiopt -fno-forward-propagate
# The tiny model holds 1 MiB of code and data: enough for a board with musl, but not with a static
# glibc, or with the workstation's tables for `mrec symbols`.
smaller-arm64 += $(if $(and $(libc-first),$(filter n,$(CONFIG_SYMBOLS))),-mcmodel=tiny)
cflags += $(foreach flag,$(smaller) $(smaller-$(CONFIG_ARCH)),$(shell \
	$(CC) -Werror $(flag) -E -x c /dev/null >/dev/null 2>&1 && echo $(flag)))
# Link-time optimisation slows a build, so only `tiny` and the two largest boards get it.
# The objects keep their own code too, for the drain's check, and for the plain link that `make size`
# divides into modules.
wants-lto := $(filter arm64 i386,$(CONFIG_ARCH))$(filter y,$(CONFIG_PROFILE_TINY))
ifneq ($(and $(libc-first),$(wants-lto),$(findstring gcc,$(CC))),)
cflags += -flto -ffat-lto-objects
optimise-link = $(cflags) -flto-partition=one
no-lto := -fno-lto
endif
ifeq ($(CONFIG_SYSTEM_LIBRARIES),y)
ldflags := -no-pie -pthread -Wl,--gc-sections,--build-id
else
ldflags := -static -no-pie -Wl,--gc-sections,-z,noseparate-code,-z,norelro,--build-id
# Or the linker may pad the file by up to a page, to save one of address space.
ldflags += -Wl,-z,common-page-size=16
# So near a program's data, the linker can avoid this erratum without a page of stubs.
ldflags += $(if $(filter -mcmodel=tiny,$(cflags)),-Xlinker --fix-cortex-a53-843419=adr)
# An arm64 kernel may have pages of 16 or 64 KiB, also when it runs a 32-bit mrec.
ldflags += $(if $(filter arm arm64,$(CONFIG_ARCH)),-Xlinker -zmax-page-size=65536)
endif
else
cflags := -O1 -g -fno-omit-frame-pointer -fno-strict-aliasing -fsanitize=$(SANITIZE) \
	-fno-sanitize-recover=all
ldflags := -fsanitize=$(SANITIZE) -pthread
endif

compile = $(CC) $(cppflags) $(libc-cflags) $(warnings) $(cflags) $(CPPFLAGS) $(CFLAGS)
link = $(CC) $(ldflags) $(LDFLAGS) $(libc-first)
strip-program = $(or $(STRIP),$(shell $(CC) -print-prog-name=strip))

# Objects follow the command line too.
flags := $(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(SANITIZE) $(WERROR) $(VERSION) $(STRIP)
ifneq ($(flags),$(file <$(O)/generated/flags))
$(file >$(O)/generated/flags,$(flags))
endif

# The dependency file says $(O), so it holds however O is spelled, and whatever ccache rewrites.
$(O)/%.o: %.c $(O)/generated/flags core/build/program.mk | $(uapi)
	$(call say,CC,$<)
	$(Q)mkdir -p $(@D)
	$(Q)$(compile) -MMD -MP -MT '$$(O)/$*.o' -c $< -o $@

$(O)/mrec.debug: $(objects) $(O)/generated/config.mk
	$(call say,LD,$@)
	$(Q)$(link) $(no-lto) $(objects) $(libraries) $(libc-last) -Wl,-Map=$(O)/mrec.map -o $@
	$(Q)rm -f $(O)/mrec.plain
ifdef optimise-link
	$(Q)cp $@ $(O)/mrec.plain
	$(Q)$(strip-program) -R .comment $(O)/mrec.plain
	$(Q)$(link) $(optimise-link) $(objects) $(libc-last) -o $@
endif

# The drain's objects must link by themselves, against a C library whose allocators are taken away.
allocators := malloc calloc realloc __libc_malloc __libc_malloc_impl aligned_alloc mmap __mmap \
	mremap brk sbrk
$(O)/drain.checked: $(drain-objects)
	$(call say,CHECK,the drain cannot allocate)
	$(Q)$(link) $(no-lto) -Wl,--no-gc-sections,--defsym=main=0 $^ $(libc-last) \
		$(addprefix -Xlinker --wrap=,$(allocators)) -o $@

# A copy is stripped in place, since build systems turn stripping off with STRIP=/bin/true.
$(O)/mrec: $(O)/mrec.debug $(if $(libc-first),$(if $(drain-objects),$(O)/drain.checked))
	$(call say,STRIP,$@)
	$(Q)cp $< $@.new
	$(Q)$(strip-program) -R .comment $@.new
	$(Q)mv -T $@.new $@

.PHONY: size
size: $(O)/mrec
	$(Q)$(PYTHON) core/build/size.py $(O)

include tests/unit/unit.mk
-include $(objects:.o=.d)
