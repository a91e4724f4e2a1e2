/** Names are arrays of bytes, since a String would be two objects where C has one. */
final class Text {
    static byte[] makeName(int number) {
        byte[] name = new byte[8 + (number & 15)];
        for (int i = 0; i < 8; i++) {
            name[i] = (byte) ('a' + (number >>> 4 * i & 15));
        }
        for (int i = 8; i < name.length; i++) {
            name[i] = '.';
        }
        return name;
    }

    static int hashName(byte[] name) {
        int hash = (int) 2166136261L;
        for (int i = 0; i < 8; i++) {
            hash = (hash ^ name[i]) * 16777619;
        }
        return hash ^ hash >>> 15;
    }
}
