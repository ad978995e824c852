/* A test that misses a case. docs/coverage.md finds it. */
static int is_leap(int year) {
  if (year % 400 == 0) {
    return 1;
  }
  return year % 4 == 0 && year % 100 != 0;
}

int days_in(int year) { return is_leap(year) ? 366 : 365; }

int weeks_in(int year) { return days_in(year) / 7; }

int main(void) {
  int days = 0;
  for (int year = 2021; year <= 2024; ++year) {
    days += days_in(year);
  }
  return days == 1461 ? 0 : 1;
}
