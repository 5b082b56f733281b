// The test stops in `stop`, and prints what its caller has.
extern "C" void stop() {}

namespace shapes {
enum class Kind : unsigned char { Flat, Solid = 200 };
struct Named { int id = 1; };
struct Shape : virtual Named {
    virtual int area() const { return 0; }
    static const int most = -3;
};
template <class T, int N> struct Row : Shape {
    T cells[N] = {};
    int area() const override {
        const T &first = cells[0];
        Kind kind = Kind::Solid;
        auto member = &Named::id;
        stop();
        return first + int(kind) + this->*member;
    }
};
int made = 8;
}
using namespace shapes;

int main() {
    Row<short, 2> row;
    row.cells[0] = 4;
    Shape *shape = &row;
    return shape->area() != 205;
}
