#include <boost/test/unit_test.hpp>

#include "report/summary/check.hpp"
#include "support/scratch.hpp"

namespace ptsb::test {
namespace {

// The rows of the table below a heading, without code marks.
std::string table_in_gaps_page(const std::string& heading) {
  std::string page = read_file(PTSB_SOURCE_DIR "/docs/gaps.md");
  std::erase(page, '`');
  const std::string rule = "| --- |\n";
  const std::size_t begin = page.find(rule, page.find(heading)) + rule.size();
  return page.substr(begin, page.find("\n\n", begin) + 1 - begin);
}

template <class Kind>
std::string table_from(Kind first, std::string_view (*remedy_of)(Kind)) {
  std::string table;
  for (Kind kind = first; name(kind) != "unknown"; kind = static_cast<Kind>(raw(kind) + 1)) {
    BOOST_TEST(!remedy_of(kind).empty());
    table.append("| ").append(name(kind)).append(" | ").append(meaning(kind));
    table.append(" | ").append(remedy_of(kind)).append(" |\n");
  }
  return table;
}

}  // namespace

BOOST_AUTO_TEST_CASE(the_gaps_page_has_the_words_of_every_cause_and_doubt) {
  BOOST_TEST(table_in_gaps_page("## Causes") == table_from(GapCause::no_mapping, &remedy));
  BOOST_TEST(table_in_gaps_page("## Doubts") == table_from(Doubt::thread, &report::remedy_for));
}

}  // namespace ptsb::test
