// Random records of every type, under random layouts, in both byte orders.
#include <deque>

#include "builders.hpp"
#include "print/field_printer.hpp"
#include "record/catalog.hpp"
#include "support/random/dice.hpp"

namespace pevent::test {
namespace {

// Fills a record by walking its description, as if it read random bytes.
class Inventor {
 public:
  static constexpr bool reading = true;
  Inventor(ptsb::test::Dice& dice, const Layout& layout) : layout(layout), dice_(dice) {}

  const Layout& layout;
  bool valid = true;

  template <class T>
  void operator()(std::string_view name, T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      value = dice_.one_in(2);
    } else if constexpr (std::is_floating_point_v<T>) {
      value = static_cast<T>(number(name)) / 8;
    } else if constexpr (Scalar<T>) {
      value = static_cast<T>(number(name));
    } else {
      describe(*this, value);
    }
  }
  void hex(std::string_view name, auto& value) { (*this)(name, value); }
  void bit_fields(std::string_view name, u64& value, BitFields /*widths*/) { value = number(name); }
  // Parts that the writer would pad come padded.
  u64 count(std::string_view name, auto /*stored*/, u64 /*actual*/) {
    const u64 count = dice_.below(4);
    return name == "raw"                           ? 8 * count + 4
           : name == "aux" || name == "stack_user" ? 8 * count
                                                   : count;
  }
  u64 rest(std::size_t /*item_size*/, u64 /*actual*/) { return dice_.below(5); }
  bool more(std::size_t /*size*/, bool /*present*/ = true) { return !dice_.one_in(4); }
  template <class T>
  void list(std::string_view /*name*/, std::vector<T>& items, u64 count, auto each) {
    valid = valid && count <= 64;
    items.resize(valid ? count : 0);
    for (T& item : items) each(item);
  }
  template <class T>
  void list(std::string_view name, std::vector<T>& items, u64 count) {
    list(name, items, count, [&](T& item) { (*this)(name, item); });
  }
  void bytes(std::string_view /*name*/, Bytes& value, u64 size) { value = as_bytes(letters(size)); }
  void chars(std::string_view /*name*/, std::string_view& value, u64 size) {
    value = letters(dice_.below(size + 1));
  }
  void text(std::string_view /*name*/, std::string_view& value, std::size_t /*unit*/ = 8) {
    value = letters(dice_.below(20));
  }
  static void reserved(u64 /*size*/) {}
  static void pad(u64 /*size*/) {}
  static void align() {}
  void require(bool holds, const char* /*name*/, const char* /*otherwise*/) {
    valid = valid && holds;
  }

 private:
  u64 number(std::string_view name) {
    if (name == "size") return 64 + 8 * dice_.below(13);
    if (name == "magic") return dice_.pick({EtmInfo::etm4_magic, EtmInfo::ete_magic});
    return dice_.one_in(2) ? dice_.below(10) : dice_.below(~u64{0});
  }

  std::string_view letters(u64 size) {
    std::string& text = texts_.emplace_back(size, ' ');
    for (char& letter : text) letter = static_cast<char>(1 + dice_.below(255));
    return text;
  }

  ptsb::test::Dice& dice_;
  std::deque<std::string> texts_;
};

std::string fields_of(auto& value, const Layout& layout) {
  std::string text;
  const auto line = json_line(text, true);
  FieldPrinter(*line, layout)("", value);
  return text;
}

Layout random_layout(ptsb::test::Dice& dice) {
  return {dice.below(1U << 25),
          dice.below(32),
          dice.below(1U << 20),
          dice.below(1U << 8),
          dice.below(1U << 8),
          !dice.one_in(5),
          dice.pick({ByteOrder::little, ByteOrder::big})};
}

void check_any_record(const Buffer& bytes, const Layout& layout, SampleId& id) {
  const Record record = frame(bytes, 0, layout).value();
  BOOST_TEST_REQUIRE(record.size() == bytes.size());
  if (trailer_size(record.type, layout) != 0) {
    SampleId read = sample_id(record).value();
    BOOST_TEST_REQUIRE(fields_of(read, layout) == fields_of(id, layout));
  }

  Layout other = layout;
  other.order = layout.order == ByteOrder::big ? ByteOrder::little : ByteOrder::big;
  Buffer swapped, back;
  rewrite(swapped, record, other.order).value();
  rewrite(back, frame(swapped, 0, other).value(), layout.order).value();
  BOOST_TEST_REQUIRE(hex(back) == hex(bytes));

  std::size_t refused = 0;
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    const auto cut = frame(Bytes(bytes).first(size), 0, layout);
    if (!cut && cut.error().offset == 0U && cut.error().code == ErrorCode::truncated) ++refused;
  }
  BOOST_TEST_REQUIRE(refused == bytes.size());
}

template <class Body>
void check_random_records(ptsb::test::Dice& dice) {
  for (int done = 0; done < (Body::type == RecordType::sample ? 400 : 25);) {
    const Layout layout = random_layout(dice);
    Inventor invent(dice, layout);
    Body body{};
    SampleId id;
    if constexpr (requires { body.misc; }) invent("misc", body.misc);
    invent("", body);
    invent("", id);
    if (!invent.valid) continue;
    if constexpr (std::is_same_v<Body, Auxtrace>) invent.bytes("", body.payload, body.size);
    ++done;

    const Buffer bytes = encoded(body, id, layout);
    BOOST_TEST_CONTEXT(name(Body::type) << " " << hex(bytes)) {
      Body read = parse<Body>(frame(bytes, 0, layout).value()).value();
      BOOST_TEST_REQUIRE(fields_of(read, layout) == fields_of(body, layout));
      check_any_record(bytes, layout, id);
    }
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(random_records_come_back_and_cut_ones_are_refused) {
  ptsb::test::Dice dice(1);
#define PEVENT_CHECK(Body, name) check_random_records<Body>(dice);
  PEVENT_RECORDS(PEVENT_CHECK)
#undef PEVENT_CHECK
  check_random_records<IntelPtInfo>(dice);
  check_random_records<EtmInfo>(dice);
}

BOOST_AUTO_TEST_CASE(a_sample_whose_header_is_too_small_for_it_is_an_error_with_its_offset) {
  ptsb::test::Dice dice(2);
  for (int done = 0; done < 30;) {
    Layout layout = random_layout(dice);
    layout.order = ByteOrder::little;
    // With an index that may be absent, a shorter sample can be a valid one.
    layout.branch_sample_type &= ~branch_bit::hw_index;
    Inventor invent(dice, layout);
    Sample sample;
    invent("", sample);
    if (!invent.valid) continue;
    ++done;
    Buffer bytes = Buffer(16) + encoded(sample, {}, layout);
    while (bytes.size() > 16 + header_size) {
      bytes.pop_back();
      poke(bytes, 16 + 6, bytes.size() - 16, 2);
      const auto parsed = parse<Sample>(frame(bytes, 16, layout).value());
      BOOST_TEST_REQUIRE((!parsed && parsed.error().offset == 16U));
    }
  }
}

}  // namespace pevent::test
