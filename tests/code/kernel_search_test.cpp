#include <elf.h>

#include <boost/test/unit_test.hpp>

#include "code/kallsyms.hpp"
#include "machine.hpp"

namespace ptsb::test {
namespace {

struct KernelMachine : Machine {
  static constexpr std::uint64_t linked = 0xffffffff81000000, booted = 0xffffffff9a000000,
                                 module_base = 0xffffffffc0010000;

  KernelMachine() {
    kernel = range(model::Backing::kernel, "[kernel.kallsyms]_text", booted, booted);
  }

  static model::Origin range(model::Backing backing, const std::string& name, std::uint64_t begin,
                             std::uint64_t offset = 0) {
    return {Address{begin}, Address{begin + 0x100}, offset, name, backing};
  }
  // The kcore holds the kernel's first 6 bytes, and a module.
  std::string kcore_folder(const std::string& folder, const std::string& kallsyms) const {
    scratch.write(folder + "/kallsyms", kallsyms);
    scratch.write(folder + "/modules", "snd_hda 4096 1 - Live 0xffffffffc0010000\n");
    return scratch.write(
        folder + "/kcore",
        ElfBuilder(ET_CORE).code(booted, "kernel").code(module_base, "module").bytes());
  }
  static ElfBuilder vmlinux(const std::string& id = build_a) {
    ElfBuilder elf(ET_EXEC);
    elf.code(linked, "from vmlinux").function("_text", linked).function("schedule", linked + 5);
    return elf.build_id(id);
  }
  std::string function_at(const model::Origin& origin, std::uint64_t into) {
    const auto function = finder->kernel_function(*locate(origin, into).file, origin.begin + into);
    return function ? std::string(function->name) + '+' + std::to_string(function->offset) : "none";
  }

  const std::string this_boot = "ffffffff9a000000 T _text\nffffffff9a000002 T __switch_to\n";
  const std::string other_boot = "ffffffff8c000000 T _text\nffffffff8c000002 T __switch_to\n";
  model::Origin module = range(model::Backing::module, "/lib/modules/snd-hda.ko.xz", module_base);
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(kernel_search, KernelMachine)

BOOST_AUTO_TEST_CASE(a_kcore_is_found_wherever_it_can_be_kept) {
  facts.build_ids = {{"[kernel.kallsyms]", build_a}};
  BOOST_TEST(found(kernel) == "kernel_missing");
  const std::string copies = "cache/[kernel.kcore]/" + std::string(40, 'a');
  kcore_folder(copies + "/2031", other_boot);
  const std::string cached = kcore_folder(copies + "/2030", this_boot);
  BOOST_TEST(found(kernel) == cached);
  const std::string in_sysroot = kcore_folder("sysroot/proc", this_boot);
  BOOST_TEST(found(kernel) == in_sysroot);
  const std::string recorded = kcore_folder("perf.data/kcore_dir", this_boot);
  facts.kcore_dir = scratch / "perf.data/kcore_dir";
  BOOST_TEST(found(kernel) == recorded);
  const std::string given = kcore_folder("given/kcore_dir", this_boot);
  for (const std::string& spelling : {given, scratch / "given/kcore_dir/", scratch / "given"}) {
    search.kcore = spelling;
    BOOST_TEST(found(kernel) == given);
  }
  BOOST_TEST(finder->warnings().empty());
}

BOOST_AUTO_TEST_CASE(links_in_a_recordings_kcore_dir_stay_in_the_recording) {
  const std::string inside = kcore_folder("perf.data/kcore_dir", this_boot);
  facts.kcore_dir = scratch / "perf.data/kcore_dir";
  std::filesystem::remove(facts.kcore_dir + "/modules");
  std::filesystem::create_symlink(scratch.write("private", "x"), facts.kcore_dir + "/modules");
  BOOST_TEST(found(kernel) == inside);
  BOOST_TEST(!finder->kernel_modules());
  BOOST_TEST(mentions(finder->warnings().at(0), "modules links to a file that is not inside"));

  std::filesystem::remove_all(facts.kcore_dir);
  kcore_folder("elsewhere", this_boot);
  std::filesystem::create_symlink("../elsewhere", facts.kcore_dir);
  BOOST_TEST(found(kernel) == "kernel_missing");
  BOOST_TEST(mentions(finder->warnings().at(0), "name it with --kcore"));
  search.kcore = facts.kcore_dir;
  BOOST_TEST(found(kernel) == scratch / "elsewhere/kcore");
  BOOST_TEST(finder->warnings().empty());
}

BOOST_AUTO_TEST_CASE(a_kcore_is_read_by_address) {
  search.kcore = kcore_folder("k", this_boot);
  BOOST_TEST(bytes_of(locate(kernel, 3)) == "kernel");
  BOOST_TEST(bytes_of(locate(module)) == "module");
  BOOST_TEST(bytes_of(finder->locate_in_kernel(Address{module_base + 5})) == "module");
  const code::CodeRange hole = locate(kernel, 6);
  BOOST_TEST(bytes_of(hole) == "not_in_kcore");
  BOOST_TEST(raw(hole.begin) == booted + 6);
  BOOST_TEST(raw(finder->kernel_symbols().address_of("__switch_to").value()) == booted + 2);
  BOOST_TEST(function_at(kernel, 3) == "__switch_to+1");

  const auto program = range(model::Backing::kernel_symbol, "bpf_prog_1", module_base + 2);
  BOOST_TEST(bytes_of(locate(program)) == "dule");
  BOOST_TEST(function_at(program, 1) == "bpf_prog_1+1");
}

BOOST_AUTO_TEST_CASE(a_kcore_of_another_boot_is_refused) {
  search.kcore = kcore_folder("k", other_boot);
  BOOST_TEST(found(kernel) == "wrong_build");
  BOOST_TEST(mentions(detail, "another boot"));
  BOOST_TEST(mentions(finder->warnings().at(0), "is not used"));
  BOOST_TEST(bytes_of(locate(module)) == "kernel_missing");
  BOOST_TEST(raw(finder->kernel_symbols().address_of("__switch_to").value()) == booted + 2);
  search.ignore_build_ids = true;
  BOOST_TEST(found(kernel) == search.kcore);
}

BOOST_AUTO_TEST_CASE(a_kcore_with_another_module_in_that_place_is_not_used_for_it) {
  search.kcore = kcore_folder("k", this_boot);
  for (const std::uint64_t begin : {module_base, module_base + 2}) {
    BOOST_TEST(found(range(model::Backing::module, "[earlier]", begin)) == "kernel_missing");
  }
  BOOST_TEST(bytes_of(locate(range(model::Backing::module, "[earlier]", module_base - 2), 2)) ==
             "kernel_missing");
}

BOOST_AUTO_TEST_CASE(a_modules_size_may_cover_its_neighbour) {
  search.kcore = kcore_folder("k", this_boot);
  scratch.write(
      "k/modules",
      "big 65536 0 - Live 0xffffffffc000f000\nsnd_hda 4096 1 - Live 0xffffffffc0010000\n");
  BOOST_TEST(found(module) == search.kcore);
}

BOOST_AUTO_TEST_CASE(a_program_called_vmlinux_is_not_the_kernel) {
  facts.build_ids = {{"[kernel.kallsyms]", build_a}, {"/home/uml/vmlinux", build_b, true}};
  const std::string file = put("/boot/vmlinux", vmlinux().bytes());
  BOOST_TEST(found(kernel) == file);
}

BOOST_AUTO_TEST_CASE(vmlinux_is_moved_to_where_the_kernel_was_and_warned_of) {
  search.vmlinux = scratch.write("vmlinux", vmlinux().bytes());
  BOOST_TEST(bytes_of(locate(kernel, 5)) == "from vmlinux");
  BOOST_TEST(function_at(kernel, 7) == "schedule+2");
  BOOST_TEST(mentions(finder->warnings().at(0), "--kcore"));

  kernel = range(model::Backing::kernel, "[kernel.kallsyms]schedule", booted + 5, booted + 5);
  restart();
  BOOST_TEST(bytes_of(locate(kernel)) == "vmlinux");
}

BOOST_AUTO_TEST_CASE(vmlinux_is_found_by_release_and_checked) {
  facts.kernel_release = "6.1.0";
  facts.build_ids = {{"/usr/lib/debug/boot/vmlinux-6.1.0", build_a}};
  put("/usr/lib/debug/boot/vmlinux-6.1.0", vmlinux(build_b).bytes());
  BOOST_TEST(found(kernel) == "wrong_build");
  const std::string right = put("/lib/modules/6.1.0/build/vmlinux", vmlinux().bytes());
  BOOST_TEST(found(kernel) == right);
}

BOOST_AUTO_TEST_CASE(vmlinux_cannot_be_placed_if_the_address_was_hidden) {
  search.vmlinux = scratch.write("vmlinux", vmlinux().bytes());
  kernel = {Address{0}, Address{~0ULL}, 0, kernel.name, model::Backing::kernel};
  BOOST_TEST(bytes_of(locate(kernel, linked)) == "kernel_missing");
  BOOST_TEST(mentions(detail, "kptr_restrict"));
}

BOOST_AUTO_TEST_CASE(a_module_file_has_its_branches_linked) {
  const std::string call("\xe8\0\0\0\0", 5);
  ElfBuilder file(ET_REL);
  file.code(0, call + call + call + '\xc3').code(0, "init", ".init.text");
  file.code(0, "\xc3", ".text.unlikely").function("cold", 0).import("schedule").import("unknown");
  file.branch_to("cold", 1).branch_to("schedule", 6).branch_to("unknown", 11);
  put("/lib/modules/snd-hda.ko", file.bytes());
  put("/boot/vmlinux", vmlinux().bytes());

  BOOST_TEST(bytes_of(locate(module)) == '\xe8' + little_endian(16 - 5, 4) + '\xe8' +
                                             little_endian(booted + 5 - (module_base + 10), 4) +
                                             '\xe8');
  BOOST_TEST(bytes_of(locate(module, 11)) == "kernel_missing");
  BOOST_TEST(bytes_of(locate(module, 15)) == "\xc3\xc3");
  BOOST_TEST(function_at(module, 16) == "cold+0");
}

BOOST_AUTO_TEST_CASE(a_module_is_not_linked_to_a_static_function_of_the_same_name) {
  ElfBuilder file(ET_REL);
  file.code(0, std::string("\xe8\0\0\0\0", 5)).import("probe").branch_to("probe", 1);
  put("/lib/modules/snd-hda.ko", file.bytes());
  put("/proc/kallsyms", this_boot + "ffffffff9a000010 t probe\n");
  BOOST_TEST(bytes_of(locate(module, 1)) == "kernel_missing");
}

BOOST_AUTO_TEST_CASE(a_module_cannot_claim_more_padding_than_its_file_could_back) {
  std::string file = ElfBuilder(ET_REL).code(0, "a").code(0, "b", ".text.cold").bytes();
  const std::size_t second_header = file.size() - 2 * sizeof(Elf64_Shdr);
  file.replace(second_header + offsetof(Elf64_Shdr, sh_addralign), 8, little_endian(1U << 28U, 8));
  put("/lib/modules/snd-hda.ko", file);
  module.end = module.begin + (1U << 29U);
  BOOST_TEST(found(module) == "no_code_in_file");
}

BOOST_AUTO_TEST_CASE(patch_bytes_have_a_path) {
  layout.patches = pevent::as_bytes("oldnew");
  const code::CodeRange located = locate(range(model::Backing::patch, "", booted, 3));
  BOOST_TEST(bytes_of(located) == "new");
  BOOST_TEST(read_file(located.file->path) == "oldnew");
}

BOOST_AUTO_TEST_CASE(kallsyms_is_read_as_people_save_it) {
  const auto symbols = code::Kallsyms::parse(
      "\xef\xbb\xbf"
      "ffffffffc0000010 t probe\t[snd]\r\n"
      "0000000000000000 A hidden\n\nnot a symbol\n"
      "ffffffff81000000 T _text\nffffffff81000000 T startup_64\nffffffff82000000 D jiffies");
  BOOST_TEST(symbols.all().size() == 4U);
  BOOST_TEST(symbols.function_at(Address{0xffffffff81000fff})->name == "startup_64");
  BOOST_TEST(symbols.function_at(Address{0xffffffff82000001}) == nullptr);
  BOOST_TEST(symbols.function_at(Address{0xffffffffc0000010})->module == "snd");
  BOOST_TEST(symbols.function_at(Address{1}) == nullptr);
}

BOOST_AUTO_TEST_CASE(lines_may_end_with_a_bare_cr) {
  for (const std::string last : {"", "\r"}) {
    const std::string text = "1000 T first\r2000 T second\r3000 T third" + last;
    const auto symbols = code::Kallsyms::parse(text);
    BOOST_TEST_REQUIRE(symbols.all().size() == 3U);
    BOOST_TEST(symbols.all()[0].module == "");
    BOOST_TEST(symbols.all()[2].name == "third");
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test
