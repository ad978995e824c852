#include <link.h>

#include <boost/test/unit_test.hpp>
#include <filesystem>

#include "code/early_search.hpp"
#include "code/files.hpp"
#include "symbols/file_symbols.hpp"
#include "symbols/function_table.hpp"

namespace ptsb::test {

[[gnu::noinline]] Address caller_address() {
  return Address{reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)) - 1};
}

constexpr std::uint32_t inner_line = __LINE__ + 1;
[[gnu::always_inline]] inline std::uint64_t inlined_probe() { return raw(caller_address()); }

constexpr std::uint32_t outer_line = __LINE__ + 1;
[[gnu::noinline]] Address outer_probe(int) { return Address{inlined_probe()}; }

namespace {

// This program, as a recording would have it.
struct OwnCode {
  OwnCode() {
    dl_iterate_phdr(
        [](dl_phdr_info* info, std::size_t, void* out) {
          *static_cast<std::uint64_t*>(out) = info->dlpi_addr;
          return 1;
        },
        &bias);
    const model::Origin origin{.begin = Address{0x1000},
                               .end = Address{0x2000},
                               .name = std::filesystem::read_symlink("/proc/self/exe")};
    file = finder->locate(origin, origin.begin, Mode::bits64, Pid{1}, false).file;
    BOOST_REQUIRE(file != nullptr);
  }

  [[nodiscard]] const code::ElfFile& elf() const { return *finder->found_file(*file).source->elf; }
  [[nodiscard]] CodePoint point(Address address) const {
    return {address, file, elf().offset_of(raw(address) - bias).value()};
  }

  std::shared_ptr<code::CodeFinder> finder = std::make_shared<code::CodeFinder>(
      std::make_unique<code::EarlySearch>(CodeSearch{}, code::RecordedFacts{}),
      code::RecordedLayout{});
  Symbols symbols = ptsb::symbols::symbols_of(finder);
  std::uint64_t bias = 0;
  const CodeFile* file = nullptr;
};

std::string name_in(ptsb::symbols::FunctionTable& table, std::uint64_t address) {
  const ptsb::symbols::Position position = table.find(address);
  return position.routine->name + '+' + std::to_string(position.offset);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(symbols)

BOOST_FIXTURE_TEST_CASE(names_are_demangled, OwnCode) {
  const Symbol symbol = symbols.symbol(point(outer_probe(0)));
  BOOST_TEST(symbol.function->name == "ptsb::test::outer_probe(int)");
  BOOST_TEST(raw(outer_probe(0)) - symbol.offset == reinterpret_cast<std::uintptr_t>(&outer_probe));
}

BOOST_FIXTURE_TEST_CASE(source_lines_go_through_inlined_calls, OwnCode) {
  const std::vector<SourceLine> lines = symbols.source(point(outer_probe(0)));
  BOOST_TEST_REQUIRE(lines.size() == 2U);
  BOOST_TEST(lines[0].function == "ptsb::test::inlined_probe()");
  BOOST_TEST(lines[0].line == inner_line);
  BOOST_TEST(lines[1].function == "ptsb::test::outer_probe(int)");
  BOOST_TEST(lines[1].file.ends_with("symbols_test.cpp"));
  BOOST_TEST(lines[1].line == outer_line);
}

BOOST_FIXTURE_TEST_CASE(exception_tables_bound_functions_as_symbols_do, OwnCode) {
  const std::uint64_t begin = reinterpret_cast<std::uintptr_t>(&outer_probe) - bias;
  const auto ranges = ptsb::symbols::unwind_ranges(elf(), file->bytes);
  const auto range =
      std::find_if(ranges.begin(), ranges.end(), [&](auto& r) { return r.begin == begin; });
  BOOST_REQUIRE(range != ranges.end());
  BOOST_TEST(range->size ==
             Symbols::Index::of(symbols).position(point(outer_probe(0))).routine->size);
}

BOOST_AUTO_TEST_CASE(code_without_a_symbol_is_named_by_its_place) {
  ptsb::symbols::FunctionTable table(
      "sed", {{0x100, 0x10, "main"}, {0x108, 0, "label"}, {0x200, 0x20, ""}});
  BOOST_TEST(name_in(table, 0x109) == "main+9");
  BOOST_TEST(name_in(table, 0x111) == "sed@0x110+1");
  BOOST_TEST(name_in(table, 0x202) == "sed@0x200+2");
  BOOST_TEST(!table.find(0x202).routine->named);
}

BOOST_AUTO_TEST_CASE(a_cold_part_knows_its_function) {
  ptsb::symbols::FunctionTable table("a", {{0x10, 8, "_Z1fv.cold"}, {0x100, 8, "_Z1fv"}});
  BOOST_TEST(table.find(0x10).routine->whole->name == "f()");
  BOOST_TEST(ptsb::symbols::split_from("f.part.0.cold.12") == "f.part.0");
}

BOOST_AUTO_TEST_CASE(a_method_whose_name_starts_with_cold_is_no_cold_part) {
  ptsb::symbols::FunctionTable table("a", {{0x10, 8, "Cache.coldStart"}, {0x100, 8, "Cache"}});
  BOOST_TEST(table.find(0x10).routine->whole->name == "Cache.coldStart");
}

BOOST_AUTO_TEST_CASE(the_code_after_a_bare_entry_point_is_not_taken_for_it) {
  const ptsb::symbols::FunctionTable::Entry start{.begin = 0x100,
                                                  .role = ptsb::symbols::Role::entry_point};
  ptsb::symbols::FunctionTable stripped("a", {start});
  BOOST_TEST((stripped.find(0x100).routine->role == ptsb::symbols::Role::entry_point));
  BOOST_TEST((stripped.find(0x900).routine->role == ptsb::symbols::Role::unbounded));

  ptsb::symbols::FunctionTable with_unwind_table("a", {start, {0x100, 0x20}});
  BOOST_TEST((with_unwind_table.find(0x11f).routine->role == ptsb::symbols::Role::entry_point));
}

BOOST_AUTO_TEST_CASE(later_lines_of_a_perf_map_replace_earlier_ones) {
  ptsb::symbols::FunctionTable table(
      "jit", ptsb::symbols::functions_of_perf_map(
                 "\xef\xbb\xbf"
                 "1000 20 JS:first file.js:1\r\n2000 40 old\nno line\n\n3000 8\n0x2010 0x10 new"));
  BOOST_TEST(name_in(table, 0x1001) == "JS:first file.js:1+1");
  BOOST_TEST(name_in(table, 0x2012) == "new+2");
  BOOST_TEST(!table.find(0x2000).routine->named);
  BOOST_TEST(!table.find(0x3000).routine->named);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test
